import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from search_helpers import CHORES, Random, index_of, minilm, recall, row, search

from memwell.recall.index.terms import HEADER, TERM, content_words, keywords
from memwell.text.words import TRAITS

FOUND_BY = {
    "我每周六去苏州学陶艺": ["陶艺", "我在哪里学陶艺？"],
    "我有一只猫，名字是咪咪": ["猫", "我的猫叫什么"],
    "来月から金沢で働きます": ["金沢"],
    "朝はコーヒーを飲みます": ["コーヒー", "ｺｰﾋｰ"],
    "주말마다 부산에서 서핑을 해요": ["부산", unicodedata.normalize("NFD", "서핑")],
    "新的NAS备份在书房": ["NAS备份", "nas"],
    "ฉันชอบกินมะม่วง": ["มะม่วง"],
    "Я выращиваю Томаты": ["томаты", "томатов"],
    "Мой брат живёт в Казани": ["Где живет мой брат?", "Казань"],
    "أحب الشطرنج": ["الشطرنج", "شطرنج"],
    "मुझे क्रिकेट पसंद है": ["क्रिकेट"],
    "Mon café est à Besançon": ["Besançon", unicodedata.normalize("NFD", "Besançon"), "besancon"],
    "Order ORD-4471 was refunded.": ["ORD-4471", "ord4471", "What happened to ORD-4471?"],
    "Order ORD-4417 was refunded.": ["ORD-4417", "4417"],
    "The bug is in parse_config.": ["parse_config", "parseConfig"],
    "Parse the config before the arguments.": ["arguments"],
    "She works in IT.": ["IT"],
}
RANDOM = Random()


@pytest.fixture(params=["model", "keywords", "embedder"])
def model(request):
    return {"model": minilm(), "keywords": None, "embedder": RANDOM}[request.param]


def test_a_word_in_any_script_finds_its_note_first(model):
    notes = [*FOUND_BY, *CHORES]
    first = {query: recall(notes, query, model)[:1] for each in FOUND_BY.values() for query in each}
    assert first == {query: [note] for note, queries in FOUND_BY.items() for query in queries}


@pytest.mark.parametrize("query", ["法国首都", "Столица Франции", "東京タワー", "🙂", "???", ""])
def test_text_that_the_model_cannot_read_does_not_match_by_its_look(query):
    assert recall([*FOUND_BY], query, minilm()) == []


def test_a_huge_turn_is_found_by_its_last_words(model):
    log = "".join(
        f"12:{n % 60} INFO worker-{n % 9} finished batch {n % 999}\n" for n in range(50_000)
    )
    huge = log + "the spare key is under the heron statue"
    assert len(huge) > 1_900_000
    rows = [row(n, text, model) for n, text in enumerate([*CHORES, "A statue of a horse.", huge])]
    assert search(index_of(rows), "heron statue", model)[0].n == len(rows) - 1


def test_an_identifier_outweighs_the_words_around_it(model):
    states = ("refunded", "shipped", "lost")
    notes = [f"Order ORD-{4400 + n} was {states[n % 3]}." for n in range(200)]
    assert recall(notes, "Was ORD-4471 refunded or shipped?", model)[0] == notes[71]


def test_a_memory_of_stop_words_alone_can_be_searched():
    assert recall(["It is."], "It is.", minilm()) == ["It is."]


def test_a_long_text_without_spaces_is_cut_between_words():
    assert recall(["a," * 498 + "heronry," + "b," * 900, "Other."], "heronry", None) != []


def test_the_stored_format_is_stable():
    assert (
        keywords("I moved to Porto, porto?").hex()
        == "01030000000501000001000001010178373eef01818c9e9d01"
    )


@pytest.mark.parametrize(
    ("text", "names"),
    [("Hi Ada! Thanks, Ada. I ran.", 0), ('We flew to Århus and saw "Hamlet".', 2)],
)
def test_a_name_counts_only_in_the_midst_of_a_sentence(text, names):
    assert HEADER.unpack_from(keywords(text))[2 + TRAITS.index("names")] == names


def test_threads_get_the_same_keywords():
    texts = [f"running{n} jumped томаты{n} chess-playing{n}" for n in range(500)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(keywords, texts)) == [keywords(text) for text in texts]


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters()))
def test_any_text_gives_whole_records_whatever_its_normal_form(text):
    stored = keywords(text)
    assert (len(stored) - HEADER.size) % TERM.size == 0
    assert stored == keywords(unicodedata.normalize("NFD", text))


def test_content_words_keep_their_spelling():
    assert content_words("The Hives are swarming") == [("Hives", "hive"), ("swarming", "swarm")]
