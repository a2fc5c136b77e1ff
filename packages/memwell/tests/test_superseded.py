"""What recall, context and compaction make of words that no longer hold."""

import pytest
from engine_helpers import say, texts


@pytest.mark.parametrize(
    ("old", "reply", "new", "query", "stale"),
    [
        ("I live in Porto.", "Noted: you live in Porto.", "I moved to Ghent.", "my city", "Porto"),
        ("i live in porto", "As you live in Porto, walk.", "i moved to ghent", "my city", "Porto"),
        ("I moved to Oban.", "As you live in Oban, walk.", "I moved to Ghent.", "my city", "Oban"),
        ("I live in Évora.", "You live in Évora, so walk.", "I moved to Ghent.", "city", "Évora"),
        (
            "I am vegetarian.",
            "You are vegetarian, so I will never suggest meat.",
            "I am not vegetarian anymore.",
            "Should you suggest meat?",
            "never suggest",
        ),
    ],
)
def test_a_reply_that_repeats_a_superseded_fact_is_masked(memory, old, reply, new, query, stale):
    say(memory, old)
    say(
        memory,
        f"{reply} Ask me about your city or meat any time.",
        role="assistant",
        conversation_id="c2",
    )
    assert stale in memory.context(query) and stale in memory.compaction("c2").text
    say(memory, new)
    for block in (memory.context(query), memory.compaction("c2").text):
        assert (stale in block, "any time" in block) == (False, True)
    assert new in memory.context(query)


@pytest.mark.parametrize(
    ("old", "reply", "new", "query"),
    [
        ("I have 2 kids.", "Your booking is QX-4421, at 12:30.", "I have 3 kids now.", "booking"),
        ("I live in Porto.", "Call Porto Dental on 555-0142.", "I moved to Ghent.", "dentist"),
        ("I live in New York.", "Your flight DL4 lands in New York.", "I moved to Boston.", "DL4"),
        ("I have 2 kids.", "For the flight, you have 2 options.", "I have 3 kids now.", "flight"),
        ("I live in Porto.", "Hot Five has live jazz in Porto.", "I moved to Ghent.", "jazz"),
        (
            "I am vegetarian.",
            "The vegetarian lasagne needs ricotta.",
            "I am not vegetarian anymore.",
            "lasagne",
        ),
    ],
)
def test_a_reply_that_only_shares_words_with_it_stays(memory, old, reply, new, query):
    say(memory, old)
    say(memory, reply, role="assistant")
    say(memory, new)
    assert texts(memory.facts()) == [new]
    assert reply in memory.context(query) and reply in memory.compaction("c1").text


def test_a_reply_after_the_update_stays(memory):
    say(memory, "I live in Porto.", at="2025-01-01")
    say(memory, "I moved to Ghent.", at="2025-02-01")
    reply = "You used to live in Porto, so the rain will feel familiar."
    say(memory, reply, role="assistant", at="2025-03-01")
    assert reply in memory.context("Will the rain bother me?")


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("I was wondering, where do I live?", "Ghent"),
        ("Remind me, where did I say I live?", "Ghent"),
        ("Where did I live before?", "Porto"),
        ("Where did I use to live?", "Porto"),
    ],
)
def test_the_old_fact_leads_only_when_the_past_is_surely_meant(memory, query, first):
    say(memory, "I live in Porto.", "I moved to Ghent.")
    assert first in memory.recall(query, limit=1)[0].text
