"""The further tests for an adapter whose framework holds a chat and fixes no place for memory.

class TestConformance(ChatConformance):
    driver = MyDriver
"""

import math

import pytest

from integrations_common.contract.types import Turn
from integrations_common.memory import Memory
from integrations_common.prompt.block import strip_blocks
from integrations_common.testing.adapters.conformance import AdapterConformance, New
from integrations_common.testing.adapters.driver import Call, Step

_CASHEWS, _PISTACHIOS = "I am allergic to cashews.", "I am allergic to pistachios."
_BOILER = "The boiler needed its pressure topped up to 1.5 bar."
_SUBJECTS = ("kayak", "oboe", "thesis", "passport", "marathon", "kiln", "orchard", "telescope")


class ChatConformance(AdapterConformance):
    """All of `AdapterConformance`, and placement, edits, withholding and namespaces."""

    def test_the_persona_is_in_the_system_prompt_and_the_rest_by_the_message(
        self, new: New
    ) -> None:
        agent = new()
        self._told(agent.memory("alice"), _CASHEWS)
        self._told(agent.memory("alice"), "How did we fix the boiler?", _BOILER)
        self.say(agent, Step("Hello.", answer="Good morning."))
        calls = (Call("weather", {"city": "Oban"}),) if self.has("tool_calls") else ()
        outcome = self.say(agent, Step("The boiler has stopped again.", calls=calls))
        assert len(outcome.systems) == len(outcome.prompts)
        for system, prompt in zip(outcome.systems, outcome.prompts, strict=True):
            start = system if self.has("system_prompt") else prompt.partition("Hello.")[0]
            assert start.index(self.driver.instructions) < start.index(_CASHEWS)
            assert _BOILER not in system
            assert prompt.index("Good morning.") < prompt.index(_BOILER)
            assert prompt.count(_BOILER) == 1
        assert outcome.prompts[-1].startswith(outcome.prompts[0]), "a tool call moved the memories"
        assert _CASHEWS not in outcome.saved
        assert _BOILER not in outcome.saved

    def test_by_the_eighth_turn_most_of_a_prompt_starts_the_next(self, new: New) -> None:
        agent = new()
        self._told(agent.memory("alice"), _CASHEWS)
        for subject in _SUBJECTS:
            self._told(
                agent.memory("alice"), f"What did the {subject} cost?", f"A {subject} is £9."
            )
        answer = " ".join(["Here is a fairly long answer."] * 70)
        steps = [Step(f"Tell me the price of the {name}.", answer=answer) for name in _SUBJECTS]
        prompts = [self.say(agent, step).prompts[0] for step in steps]
        for subject, prompt in zip(_SUBJECTS, prompts, strict=True):
            assert f"A {subject} is £9." in prompt, (
                "with nothing recalled, the share proves nothing"
            )
        assert prompts[-1].startswith(prompts[-2][: math.ceil(0.75 * len(prompts[-2]))])

    def test_a_vague_follow_up_keeps_what_the_turn_before_recalled(self, new: New) -> None:
        agent = new()
        self._told(agent.memory("alice"), "How did we fix the boiler?", _BOILER)
        for subject in _SUBJECTS * 2:
            self._told(agent.memory("alice"), f"Is the {subject} ready?", "Not yet.")
        self.say(agent, Step("The boiler has stopped again."))
        assert _BOILER in self.say(agent, Step("Right, so what now?")).prompts[0]

    @pytest.mark.parametrize("later", [[], ["How far is Oban?"]])
    def test_an_edit_replaces_the_earlier_form_alone(self, new: New, later: list[str]) -> None:
        self.need("edits")
        agent = new()
        self.say(agent, Step("I live in Tartu."))
        self.say(agent, Step(_CASHEWS, answer="No cashews, then."))
        for text in later:
            self.say(agent, Step(text))
        outcome = agent.edit(Step(_PISTACHIOS), back=1 + len(later))
        agent.settle("alice")
        assert _CASHEWS not in outcome.prompts[0], "the model was shown the earlier form"
        assert "cashews" not in self.kept(agent)
        said = [text for role, text in agent.turns("alice", "c1") if role == "user"]
        assert said == ["I live in Tartu.", *later, _PISTACHIOS]
        assert _PISTACHIOS in self.ask(new(), "What am I allergic to?").prompts[0]

    def test_an_edit_can_be_edited_back(self, new: New) -> None:
        self.need("edits")
        agent = new()
        self.say(agent, Step("I live in Tartu."))
        self.say(agent, Step(_CASHEWS))
        for text in (_PISTACHIOS, _CASHEWS):
            agent.edit(Step(text), back=1)
            agent.settle("alice")
        assert agent.facts("alice") == ["I live in Tartu.", _CASHEWS]

    def test_a_trimmed_history_deletes_nothing(self, new: New) -> None:
        self.need("trimming")
        agent, steps = new(), [Step(_CASHEWS), Step("How far is Oban?"), Step(_PISTACHIOS)]
        self.say(agent, steps[0])
        self.say(agent, steps[1])
        agent.trim(steps[1])
        outcome = self.say(agent, steps[2])
        assert _CASHEWS not in strip_blocks(outcome.prompts[0]), "nothing was trimmed"
        self._assert_stored_once(agent, *steps)

    def test_a_lost_history_deletes_nothing(self, new: New) -> None:
        steps = Step(_CASHEWS), Step(_PISTACHIOS)
        for step in steps:
            self.say(new(), step)
        self._assert_stored_once(new(), *steps)

    def test_what_the_model_stores_is_the_assistants_note(self, new: New) -> None:
        self.need("memory_tools")
        agent = new(metadata={"channel": "web"})
        self.say(agent, Step("Note it.", calls=(Call("store", {"content": _CASHEWS}),)))
        (note,) = agent.memory("alice").facts()
        assert (note.source, note.metadata) == ("assistant", {"channel": "web"})

    def test_the_model_can_withhold_only_its_users_memory(self, new: New) -> None:
        self.need("memory_tools")
        agent = new()
        for user in ("alice", "bob"):
            self.say(agent, Step(f"{_CASHEWS} I live in Tartu.", user))
        self.ask(agent, "Do as I asked.", calls=(Call("withhold", {"content": _CASHEWS}),))
        prompt = self.ask(new(), "What am I allergic to, and where do I live?").prompts[0]
        assert ("cashews" in prompt, "Tartu" in prompt) == (False, True)
        assert _CASHEWS in agent.turns("alice", "c1")[0][1], "withholding deleted the words"
        assert _CASHEWS in agent.facts("bob")

    def test_a_namespace_keeps_its_turns_to_itself(self, new: New) -> None:
        self.say(new(namespace="billing"), Step(_CASHEWS))
        self.say(new(), Step("I live in Tartu."))
        question = "What am I allergic to, and where do I live?"
        for namespace in ("billing", "support"):
            prompt = self.ask(new(namespace=namespace), question).prompts[0]
            assert ("cashews" in prompt, "Tartu" in prompt) == (namespace == "billing", True)

    def test_a_shared_memory_is_read_and_never_written(self, new: New, sqlite_url: str) -> None:
        handbook = Memory("handbook", sqlite_url)
        handbook.remember("Refunds take nine days.")
        handbook.flush(60)
        before, question = list(handbook.export()), Step("How long do refunds take?")
        assert "nine days" not in self.say(new(), question).prompts[0]
        assert "nine days" in self.say(new(shared=["handbook"]), question).prompts[0]
        assert list(handbook.export()) == before

    def test_settings_can_be_functions_of_the_run(self, new: New, sqlite_url: str) -> None:
        user_of = self.driver.user_in
        agent = new(
            namespace=lambda run: f"desk-{user_of(run)}",
            shared=lambda run: [f"notes-{user_of(run)}"],
            metadata=lambda run: {"for": user_of(run)},
        )
        notes = Memory("notes-bob", sqlite_url)
        notes.remember("Refunds take nine days.")
        notes.flush(60)
        for user in ("alice", "bob"):
            prompt = self.say(agent, Step("How long do refunds take?", user)).prompts[0]
            assert ("nine days" in prompt) == (user == "bob")
            written = [(e.namespace, e.turn.metadata) for e in agent.memory(user).export()]
            assert written == [(f"desk-{user}", {"for": user})] * 2

    def _told(self, memory: Memory, said: str, answer: str = "Noted.") -> None:
        """Store one exchange as a conversation of its own."""
        turns = [Turn("user", said), Turn("assistant", answer)]
        memory.record(turns, f"earlier-{len(memory.conversations())}")
        memory.flush(60)
