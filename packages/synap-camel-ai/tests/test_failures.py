"""The error policy, with Synap down, hanging or dripping."""

import asyncio
import threading

import pytest
from scripted import MODES, RAIN, aask, ask
from stand_ins.synap import FETCH, WRITE

from integrations_common import DeadlineExceeded, set_auto_listen
from integrations_common._policy.shared_state import close_all
from integrations_common.tools import NOTHING_FOUND, UNAVAILABLE
from synap_camel_ai import SynapIntegrationError, create_synap_tools, stalls

pytestmark = pytest.mark.expects_faults


@pytest.mark.parametrize("fault", [503, "hang", "drip"])
def test_steps_go_on_and_every_turn_arrives_once_afterwards(hosted, logged_faults, fault):
    synap = hosted.synap
    hosted.tell("Before.")
    synap.rest = fault
    agent, _ = hosted.agent(RAIN, recall_timeout=0.3)
    synap.requests.clear()
    for n in range(6):
        assert ask(agent, f"Turn {n}") == "Noted."
    assert len(synap.asked(FETCH)) <= 2, "the breaker did not open"
    assert fault == 503 or any(isinstance(each, DeadlineExceeded) for each in logged_faults)
    synap.rest = "up"
    assert hosted.stored(agent)[::2] == [("user", f"Turn {n}") for n in range(6)]


def test_steps_on_one_loop_share_one_wait_for_a_hanging_service(hosted, monkeypatch):
    agents = [hosted.agent(user=f"user-{n}", recall_timeout=0.3)[0] for n in range(20)]
    hosted.synap.rest = "hang"
    asked = []

    def watch(memory):
        real = memory._access.recollect
        monkeypatch.setattr(
            memory._access, "recollect", lambda *a, **k: asked.append(a[0]) or real(*a, **k)
        )

    async def together():
        answers = await asyncio.gather(*(aask(agent, "Hello.") for agent in agents))
        assert (answers, asked) == (["Noted."] * 20, ["Hello."])
        await asyncio.sleep(stalls._CATCH_UP_SECONDS)
        await aask(agents[1], "Later.")
        await aask(agents[1], "And at once again.")

    for agent in agents:
        watch(agent.memory.long_term)
    asyncio.run(together())
    assert asked[1:] == ["Later.", "And at once again."]


def test_recall_and_compaction_wait_side_by_side(hosted, monkeypatch):
    both = threading.Barrier(2, timeout=20)
    agent, _ = hosted.agent()
    backend, met = agent.memory.long_term.backend, []
    for name in ("recollect", "compaction"):
        real = getattr(backend, name)
        monkeypatch.setattr(backend, name, lambda *a, r=real: (met.append(both.wait()), r(*a))[1])
    agent.step("Hello.")
    assert sorted(met) == [0, 1]


@pytest.mark.parametrize("fault", [503, "hang"])
def test_turns_outlast_a_restart_during_an_outage(hosted, fault):
    hosted.synap.rest, hosted.synap.stream = fault, "refuse"
    agent, _ = hosted.agent(conversation_id="c", recall_timeout=0.2)
    agent.step("One")
    close_all()
    hosted.synap.rest = hosted.synap.stream = "up"
    later, _ = hosted.agent(conversation_id="c")
    assert hosted.stored(later) == [("user", "One"), ("assistant", "Noted.")]


@pytest.mark.parametrize("mode", MODES)
def test_on_request_a_turn_that_was_not_written_raises(hosted, mode):
    hosted.synap.rest = 503
    agent, model = hosted.agent(on_error="raise", conversation_id="c")
    with pytest.raises(SynapIntegrationError) as raised:
        ask(agent, "Hello.", mode)
    assert isinstance(raised.value, RuntimeError)
    assert raised.value.operation == "camel_ai.write_records"
    assert raised.value.context == {"user_id": "alice", "conversation_id": "c"}
    assert model.seen == []


@pytest.mark.parametrize("mode", MODES)
def test_an_answer_that_was_not_written_raises_and_is_not_lost(hosted, monkeypatch, mode):
    set_auto_listen(hosted.source, False)
    agent, model = hosted.agent("Precious.", on_error="raise")
    run = model._run
    fail = hosted.synap.statuses.__setitem__
    monkeypatch.setattr(model, "_run", lambda *a, **k: fail(WRITE, 503) or run(*a, **k))
    with pytest.raises(SynapIntegrationError):
        ask(agent, "Hello.", mode)
    assert agent.chat_history[-1]["content"] == "Precious."
    hosted.synap.statuses.clear()
    assert hosted.stored(agent) == [("user", "Hello."), ("assistant", "Precious.")]


def test_recall_degrades_even_when_writes_must_raise(hosted):
    hosted.synap.statuses[FETCH] = 503
    agent, _ = hosted.agent(on_error="raise")
    assert ask(agent, "Hello.") == "Noted."


def test_the_tools_store_and_search_for_one_user(world):
    search, store = create_synap_tools(world.source, "alice", customer_id="acme", recall_timeout=60)
    assert search(query="bike") == NOTHING_FOUND
    assert store(content="My bike is teal.").startswith("Memory stored")
    world.memory("alice", "acme").flush()
    assert "teal" in search(query="bike")
    other, _ = create_synap_tools(world.source, "alice", customer_id="other", recall_timeout=60)
    assert other(query="bike") == NOTHING_FOUND


def test_in_an_outage_search_says_so_and_store_raises(hosted):
    search, store = create_synap_tools(hosted.source, "alice")
    hosted.synap.rest = 503
    assert search(query="bike") == UNAVAILABLE
    with pytest.raises(SynapIntegrationError, match="store_memory"):
        store.func("My bike is teal.")
