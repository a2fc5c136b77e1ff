"""A preview changes nothing, and says exactly what the deletion then does."""

import random

from engine_helpers import open_memory, say

SAID = [
    "I live in Porto.",
    "I moved to Ghent.",
    "I am allergic to walnuts.",
    "I work as a baker.",
    "What is the time?",
]


def state(memory):
    facts = memory.facts(include_superseded=True, include_withheld=True)
    return {f.id: f for f in facts}, {e.turn.id: e.turn.text for e in memory.export()}


def test_a_deletion_does_what_its_preview_said(url):
    rng, memory = random.Random(17), open_memory(url)
    engine, scope = memory.backend, memory.scope
    for _ in range(12):
        where = {"conversation_id": f"c{rng.randrange(4)}", "flush": False}
        said = " ".join(rng.sample(SAID, rng.randint(1, 2)))
        say(memory, said, **where)
        say(memory, f"Noted. {said.replace('I ', 'You ')}", role="assistant", **where)
    memory.flush()
    memory.update(rng.choice(memory.facts()).id, "I keep bees.")
    memory.withhold(rng.choice(memory.facts()).id)

    while memory.conversations():
        memory.flush()
        facts, turns = before = state(memory)
        chat = rng.choice(memory.conversations()).id
        id = rng.choice([None, *list(facts)[:2], rng.choice(memory.history(chat)).id])
        shown = (
            engine.preview_forget(scope, id)
            if id
            else engine.preview_forget_conversation(scope, chat)
        )
        assert state(memory) == before
        assert memory.forget(id) if id else memory.forget_conversation(chat)
        facts_after, turns_after = state(memory)
        assert turns_after == turns | {entry.turn_id: left for entry, left in shown.turns}
        assert facts.keys() - facts_after.keys() == {fact.id for fact in shown.deleted}
        assert {fact.id for fact in shown.kept + shown.revived} <= facts_after.keys()
    assert engine.preview_forget(scope, "no-such-id") is None
