import unicodedata
from datetime import UTC, datetime, timedelta

import pytest
from engine_helpers import everything, open_memory, run, say, texts

from integrations_common import InvalidInput, Turn

NOTES = {
    "我每周六去苏州学陶艺": ["陶艺"],
    "来月から金沢で働きます": ["金沢"],
    "주말마다 부산에서 서핑을 해요": ["부산"],
    "新的NAS备份在书房": ["NAS备份"],
    "Я выращиваю Томаты": ["томаты"],
    "أحب الشطرنج": ["الشطرنج"],
    "मुझे क्रिकेट पसंद है": ["क्रिकेट"],
    "Mon café est à Besançon": ["Besançon", unicodedata.normalize("NFD", "Besançon")],
    "Refund ORD-4471 went through": ["ORD-4471"],
    "The bug is in parse_config": ["parse_config"],
}


def test_a_hit_says_where_it_came_from(memory):
    [turn] = say(memory, "I moved to Porto in May.")
    [hit] = memory.recall("Where do I live?", limit=5)
    assert (hit.text, hit.turn_id, hit.conversation_id, hit.at) == (
        turn.text,
        turn.id,
        "c1",
        turn.at,
    )


def test_scores_fall_and_an_unrelated_query_finds_nothing(memory):
    for note in ("I repair accordions.", "I listen to folk radio.", "The boiler was serviced."):
        memory.remember(note)
    memory.flush()
    scores = [hit.score for hit in memory.recall("repair accordions")]
    assert scores == sorted(scores, reverse=True)
    assert 0.5 < scores[0] <= 1
    assert all(hit.score < scores[0] / 2 for hit in memory.recall("volcano insurance"))
    assert memory.recall("What is the capital of Peru?") == []


def test_a_large_user_does_not_crowd_out_a_small_one(memory, url):
    notes = (f"Sourdough batch {number} rose well." for number in range(5000))
    mine = ["My sourdough is rye.", "Sourdough needs a warm night.", "I sold a sourdough loaf."]
    say(memory, *mine)
    say(open_memory(url, "u2"), *notes, flush=False)
    assert sorted(texts(memory.recall("sourdough", limit=5))) == sorted(mine)


@pytest.mark.parametrize("with_model", [True, False])
def test_any_script_is_found(url, with_model, monkeypatch, tmp_path):
    if not with_model:
        monkeypatch.setenv("MEMWELL_MODEL_DIR", str(tmp_path))
    memory = open_memory(url)
    for note in [*(f"Order ORD-{4400 + n} holds {n} config boxes." for n in range(30)), *NOTES]:
        memory.remember(note)
    memory.flush()
    for note, queries in NOTES.items():
        assert [memory.recall(query)[0].text for query in queries] == [note] * len(queries)


def test_only_what_cannot_be_stored_is_replaced(memory):
    given = [
        "kiln\x00glaze",
        "sailing \ud83c",
        "trip 👩‍👩‍👧 booked",
        "what is <|endoftext|> for",
        "[SEP]",
    ]
    say(memory, *given)
    assert texts(memory.history("c1")) == ["kiln glaze", "sailing \ufffd", *given[2:]]
    assert all(memory.recall(text) for text in given)


def test_a_huge_turn_is_kept_whole_and_found_to_its_end(memory):
    log = "".join(f"2025-01-01 INFO worker-{n % 7} handled job {n}\n" for n in range(48_000))
    say(memory, log + "the spare key is under the heron statue")
    assert memory.history("c1")[0].text == log + "the spare key is under the heron statue"
    assert "under the heron statue" in memory.recall("heron statue")[0].text
    assert "under the heron statue" in memory.context("heron statue", budget=300)
    assert memory.recall(log[:200_000])


def test_times_do_not_depend_on_the_local_zone(memory, url, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    times = ("2025-03-10T00:30+09:00", "2025-03-09T20:00-05:00", "2021-05-17T12:00")
    run(f"Memory('u1', url).record([Turn('user', 'A marathon', at=at) for at in {times}])", url)
    monkeypatch.setenv("TZ", "America/Lima")
    read = run("print(*(turn.at for turn in Memory('u1', url).history()), sep='|')", url).stdout
    expected = [datetime(2025, 3, 9, 15, 30, tzinfo=UTC), datetime(2025, 3, 10, 1, tzinfo=UTC)]
    expected.append(datetime(2021, 5, 17, 12, tzinfo=UTC))
    assert read.strip() == "|".join(map(str, expected))
    assert {hit.at for hit in memory.recall("marathon")} <= set(expected)


def test_a_block_dates_a_turn_by_its_own_time(memory):
    say(memory, "I ran a half marathon yesterday.", at=datetime(2021, 5, 17, 12, tzinfo=UTC))
    assert "[2021-05-17] user: I ran" in memory.context("when was my half marathon", budget=300)


def test_the_turn_being_answered_is_never_recalled(memory):
    say(memory, "My kayak is orange.", conversation_id="earlier")
    assert memory.context("kayak", conversation_id="c1", exclude=[Turn("user", "?", "new")])
    seen = say(memory, "What colour is the kayak in the shed?")
    block = memory.context(seen[0].text, conversation_id="c1", exclude=seen)
    assert ("orange" in block, "shed" in block) == (True, False)


def test_a_secret_is_in_no_read_and_no_log(memory, caplog):
    caplog.set_level("DEBUG")
    key = "sk-" + "Zx9" * 16
    say(memory, f"Deploy with key {key}, my region is eu-north.", metadata={"key": key})
    memory.remember(f"Deploy with key {key}, my region is eu-north.")
    seen = everything(memory, "my region")
    assert ("eu-north" in seen, key in seen + caplog.text) == (True, False)


def test_a_reused_id_refuses_the_batch_and_touches_nothing(memory):
    memory.record([Turn("user", "first", "t1")], "c1")
    with pytest.raises(InvalidInput, match="'t1' is already used"):
        memory.record([Turn("user", "new", "t2"), Turn("user", "second", "t1")], "c1")
    assert texts(memory.history("c1")) == ["first"]


def test_an_export_moves_a_user_between_databases(sqlite_url, postgres_url):
    source, target = open_memory(sqlite_url), open_memory(postgres_url)
    say(open_memory(sqlite_url, "u2"), "My ferret is called Vorplenk.")
    say(source, "I live in Porto.", "我每周六去苏州学陶艺", "I moved to Ghent.", "I keep bees.")
    source.remember("My bike is teal.")
    source.forget(source.recall("bees")[0].id)
    source.flush()
    assert [target.restore(source.export()) for _ in range(2)] == [5, 0]
    target.flush()
    for query in ("where do I live", "陶艺", "bees", "ferret"):
        assert everything(target, query) == everything(source, query)
    assert "Vorplenk" not in everything(target, "ferret")


def test_metadata_too_deep_to_be_served_is_refused_at_once(memory):
    metadata = {}
    for _ in range(100):
        metadata = {"inner": metadata}
    with pytest.raises(InvalidInput, match="nested over 100 levels"):
        memory.record([Turn("user", "Hello", metadata=metadata)])
    assert memory.record([Turn("user", "Hello", metadata=metadata["inner"])]) == 1


def test_an_outdated_hit_names_what_holds_now_after_any_number_of_updates(memory):
    towns = ["Porto", "Ghent", "Tartu"] * 20 + ["Busan"]
    say(memory, "I live in Oban.", at="2020-01-01")
    days = (datetime(2020, 2, 1, tzinfo=UTC) + timedelta(days=7 * n) for n in range(len(towns)))
    memory.record(
        Turn("user", f"I moved to {town}.", at=at) for town, at in zip(towns, days, strict=True)
    )
    memory.flush()
    [old] = [hit for hit in memory.recall("Oban") if "Oban" in hit.text]
    assert old.outdated[0].now.text == "I moved to Busan."
