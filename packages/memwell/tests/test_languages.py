"""Text that is not English: when its model is fetched, and what is recalled with it."""

import logging
import re
import shutil
import threading

import numpy as np
import pytest
from engine_helpers import open_memory, run, say, texts
from hypothesis import given, settings
from hypothesis import strategies as st

from integrations_common import ConfigurationError, Turn
from integrations_common._policy.shared_state import close_all
from integrations_common.testing.fixtures import eventually
from memwell.models import download, files, on_demand
from memwell.models.minilm import unit
from memwell.models.reading import Reader, Reading
from memwell.settings import Settings
from memwell.text.foreign import is_foreign

GERMAN = [
    "Unser Papagei kreischt jeden Morgen.",
    "Letzten Winter habe ich wieder mit Klarinette angefangen.",
    "Vor jeder Mahlzeit spritze ich Insulin.",
    "Dienstagabend ist Volleyball mit den Jungs.",
]
CHINESE = "我在高中教化学已经九年了。"
ENGLISH = ["I drive a grey Corolla.", "My sister lives in Quebec.", "I collect old maps."]
SEEMS_FOREIGN = ["Call me Ezekiel, never Zeke.", "ravioli al pesto recipe?", r"¯\_(ツ)_/¯"]
ACROSS = "Where do I teach?"


def spans_of(text):
    return [match.span() for match in re.finditer(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+|\S", text)]


@pytest.fixture
def hub(tmp_path, monkeypatch, model_folder, private_home):
    """A cache with only the English model. Downloads are noted, and wait for `hub.release`."""

    class Hub:
        def __init__(self):
            self.asked, self.files, self.go = [], None, threading.Event()

        def download(self, source, folder):
            self.asked.append(source)
            self.go.wait(60)
            if not self.files:
                raise OSError("no network")
            folder.parent.mkdir(parents=True)
            folder.symlink_to(self.files)

        def release(self):
            self.files = complete
            self.go.set()

    complete = files.folder_of(files.MULTILINGUAL, Settings.from_environment().model_dir, None)
    shutil.copytree(model_folder, files.cached_folder(tmp_path / "cache"))
    monkeypatch.delenv("MEMWELL_MODEL_DIR", raising=False)
    monkeypatch.setenv("MEMWELL_MODEL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("MEMWELL_MULTILINGUAL", "auto")
    monkeypatch.setattr(on_demand, "_FLUSH_SECONDS", 0)
    monkeypatch.setattr(download, "download", (hub := Hub()).download)
    yield hub
    hub.go.set()


@pytest.mark.parametrize(
    "text",
    [
        *GERMAN,
        CHINESE,
        "花生",
        "用 Docker Compose 部署 FastAPI",
        "Я не ем грибы.",
        "¿Dónde vivo?",
        "nao consigo dormir desde que mudei de casa",
        "Warum ist die Pipeline schon wieder rot?\nFAILED test_invoice.py::test_rounding",
    ],
)
def test_foreign_text_is_known(text):
    assert is_foreign(text)


@pytest.mark.parametrize(
    "text",
    [
        *ENGLISH,
        "",
        "Bon appétit!",
        "She shrugged, said c'est la vie, and left for São Paulo.",
        "My favourite dish is 麻婆豆腐",
        "kubectl rollout undo deployment",
        "ORD-4471",
        "Let α = 0.5 and β = 2",
        "for (int i = 0; i < n; i++) { sum += arr[i]; }",
        "👍🎉",
    ],
)
def test_names_code_and_stray_phrases_are_english(text):
    assert not is_foreign(text)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(text=st.text(st.sampled_from("ab ü我对花。\n\u200b\u0301ﬁ😀.я\x00"), max_size=30))
def test_every_word_of_any_text_gets_a_vector(reader, text):
    is_foreign(text)
    if spans := spans_of(text):
        vectors = Reading(reader.multilingual(), text).of_words(spans)
        assert vectors.shape == (len(spans), 384)
        assert np.isfinite(vectors).all()


def test_a_word_is_nearest_to_its_english(reader):
    def words(text):
        spans = spans_of(text)
        return [text[a:b] for a, b in spans], unit(reader.reading(text).of_words(spans))

    english, targets = words("I live with my sister in Munich.")
    for text, word in (("Ich wohne bei meiner Schwester.", "Schwester"), ("我和妹妹住。", "妹")):
        own, vectors = words(text)
        assert english[(targets @ vectors[own.index(word)]).argmax()] == "sister"


def test_one_memory_is_searched_in_and_across_languages(multilingual, sqlite_url):
    memory = open_memory(sqlite_url)
    for number, text in enumerate([*GERMAN, CHINESE, *ENGLISH]):
        memory.record([Turn("user", text)], f"c{number}")
    memory.flush()
    for question, answer in {
        "Welche Krankheit habe ich?": GERMAN[2],
        "Каким спортом я занимаюсь?": GERMAN[3],
        ACROSS: CHINESE,
        "我开什么车？": ENGLISH[0],
    }.items():
        assert memory.recall(question)[0].text == answer
    assert memory.recall("Какая столица у Монголии?") == []
    assert memory.backend.status()["multilingual_model"] == "ready"


def test_what_waited_is_read_again_when_the_model_arrives(reader, hub, url, caplog):
    memory = open_memory(url)
    say(memory, CHINESE)
    say(memory, ENGLISH[0])  # neither waits for the download
    eventually(lambda: hub.asked == [files.MULTILINGUAL])
    assert texts(memory.recall("化学")) == [CHINESE]
    assert CHINESE not in texts(memory.recall(ACROSS))
    assert memory.backend.pending(memory.scope) == 0
    status = memory.backend.status()
    assert status["multilingual_model"] == "missing"
    assert "memwell models" in status["problems"][0]
    [warning] = [each for each in caplog.records if each.levelno == logging.WARNING]
    assert "by keyword" in warning.getMessage()

    hub.release()
    eventually(lambda: memory.flush() or texts(memory.recall(ACROSS))[:1] == [CHINESE])
    assert memory.backend.status()["problems"] == []


def test_a_stray_phrase_or_a_reply_fetches_nothing(hub, sqlite_url):
    memory = open_memory(sqlite_url)
    say(memory, *ENGLISH, "Muchas gracias por todo, amigo mío.")
    memory.record([Turn("assistant", text) for text in GERMAN], "translations")
    memory.flush()
    memory.recall(GERMAN[0])
    assert memory.backend.status()["multilingual_model"] == "not needed"
    assert hub.asked == []
    say(memory, *GERMAN)
    eventually(lambda: hub.asked)


def test_english_that_seems_foreign_fetches_nothing(hub, sqlite_url):
    assert all(map(is_foreign, SEEMS_FOREIGN))
    memory = open_memory(sqlite_url)
    say(memory, *SEEMS_FOREIGN)
    assert (memory.backend.status()["multilingual_model"], hub.asked) == ("not needed", [])


@pytest.mark.parametrize("setting", ["local", "off", "a folder"])
def test_some_settings_never_fetch(hub, sqlite_url, monkeypatch, tmp_path, setting):
    if setting == "a folder":
        monkeypatch.setenv("MEMWELL_MODEL_DIR", str(files.cached_folder(tmp_path / "cache")))
    else:
        monkeypatch.setenv("MEMWELL_MULTILINGUAL", setting)
    memory = open_memory(sqlite_url)
    say(memory, *GERMAN)
    assert memory.recall("Insulin")[0].text == GERMAN[2]
    state = memory.backend.status()["multilingual_model"]
    assert (state, hub.asked) == ("off" if setting == "off" else "missing", [])


def test_turning_it_on_later_makes_up_for_the_past(reader, sqlite_url, monkeypatch):
    say(open_memory(sqlite_url), CHINESE, *ENGLISH)
    close_all()
    monkeypatch.setenv("MEMWELL_MULTILINGUAL", "local")
    assert open_memory(sqlite_url).recall(ACROSS)[0].text == CHINESE


def test_facts_are_found_again_and_a_correction_stays(reader, sqlite_url, monkeypatch):
    told = ["Ich bin allergisch gegen Erdnüsse.", "Ich wohne seit Mai in Leipzig.", CHINESE]
    memory = open_memory(sqlite_url)
    say(memory, *told)
    memory.withhold(next(fact.id for fact in memory.facts() if "Leipzig" in fact.text))
    close_all()
    monkeypatch.setenv("MEMWELL_MULTILINGUAL", "local")
    again, fresh = open_memory(sqlite_url), open_memory(sqlite_url, "u2")
    again.flush()
    say(fresh, told[0], told[2])
    assert texts(again.facts()) == texts(fresh.facts()) != []
    assert again.recall("Leipzig") == []


def test_english_never_loads_it(multilingual, sqlite_url):
    code = f"""
        import sys
        memory = Memory('u1', url, on_error='raise')
        memory.record([Turn('user', {ENGLISH[0]!r}), Turn('tool', {GERMAN[0]!r})])
        memory.record([Turn('user', text) for text in {SEEMS_FOREIGN!r}])
        memory.flush()
        for text in {SEEMS_FOREIGN!r}:
            memory.recall(text)
        print(len(memory.recall('Which car is mine?', limit=1)), 'sentencepiece' in sys.modules)
    """
    assert run(code, sqlite_url).stdout == "1 False\n"


def test_an_unknown_setting_is_a_mistake(sqlite_url, monkeypatch):
    monkeypatch.setenv("MEMWELL_MULTILINGUAL", "maybe")
    with pytest.raises(ConfigurationError, match="auto, local, off"):
        open_memory(sqlite_url)


@pytest.mark.parametrize(
    ("told", "moved", "name"),
    [
        ("Me llamo Lucía y vivo en Sevilla.", "Me mudé a Bilbao la semana pasada.", "Lucía"),
        ("我叫李明，住在成都。", "我上周搬到杭州了。", "李明"),
        ("Ich heiße Jana und wohne in Trier.", "Ich bin nach Rostock gezogen.", "Jana"),
    ],
)
def test_a_move_ends_nothing_else_that_was_said_with_the_old_home(sqlite_url, told, moved, name):
    Reader.complete()
    memory = open_memory(sqlite_url)
    say(memory, told, at="2025-01-01")
    say(memory, moved, at="2025-02-01")
    assert name in "".join(texts(memory.facts()))


@pytest.mark.parametrize(
    "passing",
    [
        "ich wohne bis donnerstag im hotel am hbf, gibt man da trinkgeld fürs zimmer",
        "ando de vacaciones por oaxaca hasta el domingo q no me puedo perder",
        "我这周在三亚度假，有什么好吃的",
    ],
)
def test_a_holiday_stays_out_of_the_persona(multilingual, sqlite_url, passing):
    memory = open_memory(sqlite_url)
    say(memory, "Ich wohne in Trier.", passing)
    assert texts(memory.persona().facts) == ["Ich wohne in Trier."]
