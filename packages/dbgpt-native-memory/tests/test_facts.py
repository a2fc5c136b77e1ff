import asyncio

import pytest
from dbgpt.agent import AgentContext, AgentMessage
from scripted import Words, answer, echoes, files_with

from dbgpt_native_memory import erase_conversation, user_memory
from integrations_common import Backend, ConfigurationError, Hit, Memory, tools
from integrations_common.contract.errors import Deferred
from memwell.models.loader import ModelLoader

SAID = "I am allergic to walnuts. Which branch sold least?"
HR = "Our employee Ottoline is on sick leave for depression."
ANA = {"user_id": "ana", "recall_timeout": 60}


def facts(**options):
    memory = user_memory("ana", **options)
    memory.flush(60)
    return [fact.text for fact in memory.facts()]


def test_only_what_the_user_stated_crosses_conversations(turn):
    turn(SAID, *echoes("I live in Zamora."), answer("I am a dentist."), **ANA)
    assert facts() == ["I am allergic to walnuts."]
    prompt = turn("Which branch sold least? Any allergy?", conversation="c2", **ANA)[1].prompts[0]
    assert "walnuts" in prompt
    assert "Zamora" not in prompt and "dentist" not in prompt


@pytest.mark.parametrize("hosted", [False, True])
def test_only_the_persona_crosses_conversations(turn, hosted):
    options = {"backend": KeepsWholeTurns() if hosted else None, **ANA}
    turn(f"I am allergic to walnuts. {HR} Our revenue table is fin_ledger.", **options)
    user_memory("ana", options["backend"]).flush(60)
    for question in ("Which branch sold least?", "Who is on sick leave? Which table has revenue?"):
        prompt = turn(question, conversation="sales", **options)[1].prompts[0]
        assert "walnuts" in prompt
        assert "Ottoline" not in prompt and "fin_ledger" not in prompt


def test_a_conversation_recalls_its_own_facts_and_the_applications_notes(turn):
    turn("Our revenue table is fin_ledger.", **ANA)
    memory = user_memory("ana")
    memory.remember("Revenue is counted without VAT.")
    tools.store(memory, "Revenue fell because Ottoline is ill.")
    assert [fact.source for fact in memory.facts()].count("assistant") == 1
    memory.flush(60)
    for conversation in ("c1", "c2"):
        system = turn("Which table holds revenue?", conversation=conversation, **ANA)[1].seen[0][0]
        assert ("fin_ledger" in system) == (conversation == "c1")
        assert "without VAT" in system
        assert "Ottoline" not in system


def test_a_servers_visitors_share_nothing_but_what_is_shared(turn, server_database):
    user_memory("001").remember("I keep bees.")
    user_memory("handbook").remember("Refunds take nine days.")
    user_memory("handbook").flush(60)
    visitor = {**ANA, "user_id": "001", "shared": ["handbook"]}
    turn(SAID, **visitor)
    prompt = turn("Any allergy? Bees? Refunds?", conversation="c2", **visitor)[1].prompts[0]
    assert [word for word in ("walnuts", "keep bees", "nine days") if word in prompt] == [
        "nine days"
    ]
    assert [fact.text for fact in user_memory("001").facts()] == ["I keep bees."]


def test_namespace_and_metadata_can_come_from_the_context(turn):
    options = {"namespace": lambda c: c.gpts_app_code, "metadata": lambda c: {"chat": c.conv_id}}
    turn(SAID, conversation=AgentContext("c1", "billing"), **options, **ANA)
    assert facts()
    (fact,) = user_memory("ana").facts(where={"chat": "c1"})
    assert fact.namespace == "billing"
    for app in ("billing", "support"):
        _, llm = turn("Any allergy?", conversation=AgentContext(app, app), **options, **ANA)
        assert ("walnuts" in llm.prompts[0]) == (app == "billing")


@pytest.mark.parametrize("who", [{}, {"user_id": "bob"}, {**ANA, "tenant_id": "acme"}])
def test_nobody_else_gets_the_facts(turn, who):
    turn(SAID, **ANA)
    assert facts()
    assert "walnuts" not in turn("Any allergy?", conversation="c2", **who)[1].prompts[0]


def test_another_user_cannot_open_the_conversation_until_it_is_erased(turn, build):
    turn(SAID, **ANA)
    assert facts()
    for other in ("bob", None):
        with pytest.raises(ConfigurationError, match="belongs to another user"):
            build(user_id=other)
    erase_conversation("c1")
    assert "walnuts" not in turn("Any allergy?", user_id="bob")[1].prompts[0]
    assert facts(), "facts are the user's, and outlive the conversation"


def test_another_agents_words_are_not_the_users(build):
    agent, manager = build(**ANA)[0], build(conversation="team")[0]
    assert asyncio.run(agent.generate_reply(AgentMessage(content=SAID), sender=manager)).success
    assert facts() == []


def test_the_legacy_memory_keeps_and_shows_no_facts(turn, monkeypatch):
    user_memory("ana").remember("I keep bees.")
    monkeypatch.setenv("MEMWELL_USE_NATIVE_DBGPT_MEMORY", "0")
    assert "bees" not in turn(SAID, **ANA)[1].prompts[0]
    assert facts() == ["I keep bees."]


class KeepsWholeTurns(Backend):
    """A hosted service, with no facts-only mode."""

    name = destination = "whole turns"

    def __init__(self):
        self.texts = []

    def record(self, scope, batch):
        self.texts += [turn.text for turn in batch.turns]
        return len(batch.turns)

    def recall(self, scope, query, deadline):
        return [Hit(text, "turn", text, 0.9) for text in self.texts]

    def erase(self, scope):
        self.texts = []


def test_a_service_that_keeps_whole_turns_is_sent_facts_alone(turn, root, private_home):
    service = KeepsWholeTurns()
    for said in (SAID, "Thanks.", "I live in Porto.", "I moved to Ghent.", "I live in Porto."):
        turn(said, backend=service, **ANA)
    user_memory("ana", service).flush(60)
    assert service.texts == [
        "I am allergic to walnuts.",
        "I live in Porto.",
        "I moved to Ghent.",
        "I live in Porto.",
    ]
    _, llm = turn("Any allergy?", conversation="c2", backend=service, **ANA)
    assert "walnuts" in llm.prompts[0]
    assert (root / "meta/memwell-outbox.db").is_file()
    assert not list(private_home.iterdir())


@pytest.fixture
def no_model(monkeypatch):
    """Messages wait for the model that finds facts, until this list is emptied."""
    missing, require = [Deferred("No model.")], ModelLoader.require

    def require_later(*args):
        if missing:
            raise missing[0]
        return require(*args)

    monkeypatch.setattr(ModelLoader, "require", require_later)
    return missing


@pytest.mark.parametrize("service", [KeepsWholeTurns(), None])
def test_erasing_reaches_the_messages_that_wait_for_the_model(turn, root, no_model, service):
    for name, said in (("c1", SAID), ("c2", "I live in Porto.")):
        turn(said, conversation=name, backend=service, embeddings=Words(), **ANA)
    erase_conversation("c1")
    assert not files_with(root, "walnuts")
    assert [path for path in files_with(root, "Porto") if "outbox" in path.name]
    asyncio.run(user_memory("ana", service).aerase())
    assert not [path for path in files_with(root, "Porto") if "outbox" in path.name]


def test_flushing_sends_the_facts_that_waited_for_the_model(turn, no_model):
    service = KeepsWholeTurns()
    turn(SAID, backend=service, embeddings=Words(), **ANA)
    assert service.texts == []
    no_model.clear()
    user_memory("ana", service).flush(60)
    assert service.texts == ["I am allergic to walnuts."]


def test_erasing_a_conversation_reaches_its_waiting_messages_in_a_namespace(turn, root, no_model):
    turn(SAID, namespace="billing", embeddings=Words(), **ANA)
    erase_conversation("c1")
    assert not files_with(root, "walnuts")


@pytest.mark.parametrize("hosted", [True, False])
@pytest.mark.parametrize("said_again", [True, False])
def test_after_a_plain_erase_nothing_that_waited_arrives(turn, root, no_model, hosted, said_again):
    service = KeepsWholeTurns() if hosted else None
    options = {"backend": service, "embeddings": Words(), **ANA}
    turn(SAID, **options)
    Memory("ana", service or f"sqlite:///{root}/meta/memwell.db").erase()
    later = ["I live in Porto."] if said_again else []
    for said in later:
        turn(said, conversation="c2", **options)
    no_model.clear()
    user_memory("ana", service).flush(60)
    assert (service.texts if hosted else facts()) == later
