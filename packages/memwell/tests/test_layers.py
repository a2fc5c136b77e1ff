import itertools

import pytest
from engine_helpers import open_memory, say, texts

from integrations_common import Turn
from integrations_common.prompt.excerpts import count_tokens
from memwell.layers import persona, points


def test_the_persona_is_short_and_a_flood_leaves_room_for_a_rule(memory):
    say(memory, "Always answer in metric units.")
    say(memory, *(f"I own a boat called Wave {number}." for number in range(60)))
    assert len(memory.persona().facts) <= 24
    assert "metric units." in memory.context("What is 2 + 2?")
    memory.forget(next(fact.id for fact in memory.persona().facts if "metric" in fact.text))
    assert "metric" not in memory.persona().text


def test_scenes_follow_topics_across_conversations(memory):
    say(memory, "Hi!", "I keep bees in two hives on my roof.")
    say(memory, "Lovely.", role="assistant")
    say(memory, "How do I file a late tax return in Portugal?", conversation_id="c2")
    say(memory, "When should I harvest honey from my bees?", conversation_id="c3")
    bees, tax = memory.scenes()
    assert [turn.conversation_id for turn in bees.turns] == ["c1", "c1", "c1", "c3"]
    assert "bees" in bees.title.lower() and "bees" not in tax.title.lower()
    assert texts(bees.facts) == ["I keep bees in two hives on my roof."]
    memory.forget(bees.facts[0].id)
    memory.flush()
    assert "hives" not in repr(memory.scenes())


def long_talk(memory, rounds):
    for number in rounds:
        turns = [Turn("user", "Go on, please.", f"u{number}")]
        turns.append(Turn("assistant", f"Sure. I checked module m{number}.", f"a{number}"))
        memory.record(turns, "c1")


def test_a_compaction_keeps_what_matters_and_old_turns_stay_searchable(memory):
    say(memory, "Help me migrate the billing service to Kestrel.", "I am allergic to walnuts.")
    long_talk(memory, range(100))
    memory.flush()
    for budget in (150, 600):
        made = memory.compaction("c1", budget=budget, keep=3)
        assert budget * 0.8 < count_tokens(made.text) <= budget
        assert made.text.index("Kestrel") < made.text.index("walnuts")
        assert made.text.count("Go on") <= 1
        assert (made.covered, [turn.id for turn in made.recent]) == (199, ["a98", "u99", "a99"])
        assert "m99" not in made.text
    assert memory.recall("module m3")[0].turn_id == "a3"


def test_nothing_is_dropped_when_nothing_fits(memory):
    said = say(memory, "I keep bees.")
    assert not memory.compaction("c1", budget=5)
    assert list(memory.compaction("c1", budget=5).recent) == said
    assert not memory.compaction("unknown")


def test_a_compaction_reads_each_turn_once(sqlite_url, monkeypatch):
    memory, read, points_of = open_memory(sqlite_url), [], points.Reader.points_of
    monkeypatch.setattr(points.Reader, "points_of", lambda *a: read.append(a) or points_of(*a))
    for start in range(0, 30, 10):
        long_talk(memory, range(start, start + 10))
        stepwise = memory.compaction("c1", budget=200)
    assert len(read) == 60
    memory.flush()
    memory.backend.close()
    assert memory.compaction("c1", budget=200) == stepwise


def test_a_repeated_instruction_does_not_push_out_the_others(memory):
    say(memory, "Always answer in metric units.", *["Always reply in English."] * 200)
    assert len(memory.persona().facts) == 2


def test_rules_take_the_room_that_other_facts_leave(memory, monkeypatch):
    monkeypatch.setattr(persona, "_FACTS", 4)
    say(memory, "Always answer in metric units.", "Never use emoji.", "Always cite your sources.")
    assert len(memory.persona().facts) == 3
    say(memory, "I am vegan.", "I live in Porto.")
    assert [fact.category for fact in memory.persona().facts].count("instruction") == 2


@pytest.mark.parametrize(
    "rule",
    ["Always reply in German.", "Please always respond in Spanish.", "From now on reply in Dutch."],
)
def test_a_rule_that_is_given_for_good_is_in_the_persona(sqlite_url, rule):
    memory = open_memory(sqlite_url)
    say(memory, rule)
    assert texts(memory.persona().facts) == [rule]


def exchange(memory, conversation_id, *lines):
    roles = itertools.cycle(["user", "assistant"])
    memory.record([Turn(next(roles), line) for line in lines], conversation_id)
    memory.flush()


def test_a_conversation_is_one_scene_named_for_its_subject(sqlite_url):
    memory = open_memory(sqlite_url)
    exchange(
        memory,
        "c1",
        "Can you please explain how to prune apple trees?",
        "Prune apple trees in late winter, and take out crossing branches.",
        "Could you make that a little shorter and friendlier?",
        "Trim your apple trees in winter!",
    )
    exchange(
        memory, "c2", "write me something on mortgage overpayment", "Overpayment cuts interest."
    )
    exchange(memory, "c3", "my apple trees have canker", "Cut canker out of apple trees early.")
    exchange(memory, "c4", "hi", "Hello!")
    exchange(memory, "c5", "thanks!", "Sure.")
    small_talk, apples, mortgage = memory.scenes()
    assert (small_talk.title, len(small_talk.turns)) == ("Small talk", 4)
    assert "apple trees" in apples.title.lower() and len(apples.turns) == 6
    assert mortgage.title == "Mortgage overpayment"


def test_a_compaction_keeps_a_decision_with_its_question(sqlite_url):
    memory = open_memory(sqlite_url)
    exchange(
        memory,
        "c1",
        "Help me organise a retirement lunch.",
        "Gladly. How many people are coming?",
        "35",
        "Two venues fit:\n1. The Mill, by the river\n2. Harbour Loft, upstairs\nWhich do you want?",
        "the second one",
    )
    long_talk(memory, range(40))
    text = memory.compaction("c1", budget=200).text
    assert "How many people are coming?\n  user: 35\n" in text
    assert text.index("Harbour Loft") < text.index("the second one")


def test_a_compaction_says_whose_words_were_pasted(sqlite_url):
    memory = open_memory(sqlite_url)
    pasted = "Hello. The rent rises to 1450 on 1 March. Contact Delia Okafor on 555-0199."
    exchange(memory, "c1", "hi", "Hello!", f"my landlord sent this\n\n{pasted}")
    long_talk(memory, range(20))
    blocks = [memory.compaction("c1", budget).text for budget in range(60, 300, 20)]
    assert {"landlord sent" in text for text in blocks if "1450" in text} == {True}
