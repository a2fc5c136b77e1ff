"""The conformance tests of reading, rewording, pinning, withholding and reinstating a fact."""

import pytest

from integrations_common import Memory, NotFound
from integrations_common.testing._backend_helpers import Open, found, needs, say


def shown(memory: Memory, query: str) -> str:
    """Return all that an agent can be shown."""
    return repr([memory.search(query), memory.context(query), memory.persona(), memory.facts()])


class CorrectionsConformance:
    @pytest.mark.parametrize("call", ["get", "pin", "unpin", "reinstate", "withhold", "update"])
    def test_a_correction_reaches_no_other_user_or_namespace(
        self, memory: Memory, open_memory: Open, call: str
    ) -> None:
        wording = ["My bike is red."] if call == "update" else []
        needs(memory, call, "no-such-id", *wording)
        places = [open_memory("bob")]
        if memory.backend.supports("namespace"):
            memory = open_memory(namespace="billing")
            places.append(open_memory(namespace="support"))
        for other in places:
            fact = other.remember("My bike is teal.")
            with pytest.raises(NotFound):
                getattr(memory, call)(fact.id, *wording)
            kept = other.get(fact.id)
            assert (kept.text, kept.status, kept.pinned) == ("My bike is teal.", "holds", False)

    def test_a_reworded_fact_leaves_its_old_words_only_in_history(self, memory: Memory) -> None:
        needs(memory, "update", "no-such-id", "Hello")
        say(memory, "My ferret is called Zquilbert.")
        [fact] = memory.facts()
        new = memory.update(fact.id, "My ferret is called Abrelo.")
        memory.flush()
        assert (new.id, new.at, new.source) == (fact.id, fact.at, "user")
        assert memory.get(fact.id).text == "My ferret is called Abrelo."
        assert "Abrelo" in found(memory, "ferret")
        assert "Zquilbert" not in shown(memory, "ferret Zquilbert")
        assert [turn.text for turn in memory.history("c1")] == ["My ferret is called Zquilbert."]
        by_model = memory.update(fact.id, "The ferret is called Bixtan.", source="assistant")
        assert by_model.source == "assistant"

    def test_pinning_decides_the_persona(self, memory: Memory) -> None:
        needs(memory, "pin", "no-such-id")
        trivia, name = map(memory.remember, ("I like teal.", "My name is Abrelo."))
        memory.flush()
        assert [fact.id for fact in memory.persona().facts] == [name.id]
        assert memory.pin(trivia.id).pinned
        assert not memory.unpin(name.id).pinned
        assert [fact.id for fact in memory.persona().facts] == [trivia.id]

    def test_an_ended_fact_holds_again_beside_its_successor(self, memory: Memory) -> None:
        needs(memory, "reinstate", "no-such-id")
        say(memory, "I live in Porto.", "I moved to Ghent.")
        old, new = memory.facts(include_superseded=True)
        assert (old.status, memory.reinstate(old.id).status) == ("ended", "holds")
        memory.flush()
        assert [fact.id for fact in memory.facts()] == [old.id, new.id]

    def test_a_withheld_fact_is_hidden_until_it_is_reinstated(self, memory: Memory) -> None:
        needs(memory, "withhold", "no-such-id")
        fact = memory.remember("My ferret is called Zquilbert.", metadata={"tier": 2})
        memory.withhold(fact.id)
        assert "Zquilbert" not in shown(memory, "ferret")
        assert [each.status for each in memory.facts(include_withheld=True)] == ["withheld"]
        if memory.backend.supports("filter"):
            by_tier = [memory.facts(include_withheld=True, where={"tier": n}) for n in (1, 2)]
            assert list(map(len, by_tier)) == [0, 1]
        memory.reinstate(fact.id)
        memory.flush()
        assert "Zquilbert" in found(memory, "ferret")

    def test_an_export_carries_corrections(self, memory: Memory, open_memory: Open) -> None:
        needs(memory, "pin", "no-such-id")
        texts = ("I like teal.", "My ferret is called Zquilbert.", "I work as a baker.")
        liking, pet, work = map(memory.remember, texts)
        memory.pin(liking.id)
        memory.withhold(pet.id)
        memory.update(work.id, "I work as a cook.")
        copy = open_memory("copy")
        copy.restore(memory.export())
        copy.flush()
        assert [(f.text, f.status, f.pinned) for f in copy.facts(include_withheld=True)] == [
            (texts[0], "holds", True),
            (texts[1], "withheld", False),
            ("I work as a cook.", "holds", False),
        ]
