"""Keeping memory through clones, Workforce and RolePlaying."""

import asyncio
import json
import threading

import pytest
from camel.agents import ChatAgent
from camel.messages import BaseMessage
from camel.societies import RolePlaying
from camel.societies.workforce import Workforce
from camel.tasks import Task
from camel.types import RoleType
from scripted import Scripted, aask

from synap_camel_ai import SynapChatAgent

FACT, QUESTION = "I am allergic to walnuts.", "What am I allergic to?"


@pytest.mark.parametrize("with_memory", [False, True])
def test_a_clone_of_a_clone_recalls_and_records(world, with_memory):
    world.tell(FACT)
    agent, model = world.agent(kind=SynapChatAgent)
    agent.step("Hello.")
    clone = agent.clone(with_memory).clone(with_memory)
    clone.step(QUESTION)
    assert "walnuts" in model.prompt
    assert model.prompt.count("Be brief.") == 1
    assert ({"role": "user", "content": "Hello."} in model.seen[-1]) == with_memory
    assert world.stored(clone) == [("user", QUESTION), ("assistant", "Noted.")]
    assert world.stored(agent) == [("user", "Hello."), ("assistant", "Noted.")]
    assert len(agent.memory.retrieve()) == 3


def test_a_workforce_worker_recalls_and_states_no_fact_of_the_users(local):
    local.tell(FACT)
    result = json.dumps({"content": "Serve soup, and nothing with nuts.", "failed": False})
    worker, model = local.agent(result, kind=SynapChatAgent, conversation_id="kitchen")
    coordinator, planner = Scripted(), Scripted("<tasks></tasks>")
    workforce = Workforce(
        "Kitchen",
        coordinator_agent=ChatAgent("Assign.", coordinator),
        task_agent=ChatAgent("Plan.", planner),
        new_worker_agent=ChatAgent("Work.", Scripted()),
    )
    workforce.add_single_agent_worker("Cook", worker)
    words = "I am a chef. Plan a menu with nothing that the guest is allergic to."
    assignment = {"task_id": "0.1", "assignee_id": workforce._children[0].node_id}
    coordinator.replies = [json.dumps({"assignments": [{**assignment, "dependencies": []}]})]
    verdict = {"reasoning": "Fine.", "quality_score": 95, "issues": []}
    planner.replies = [f"<tasks><task>{words}</task></tasks>", json.dumps(verdict)]
    task = asyncio.run(workforce.process_task_async(Task(content="Make dinner.", id="0")))
    assert "soup" in task.result
    assert "walnuts" in model.prompt
    assert local.stored(worker) == [("user", words), ("assistant", result)]
    assert [f.text for f in local.memory().facts() if f.source == "user"] == [FACT]


def test_role_playing_keeps_memory_and_tells_the_other_agent_from_the_user(local):
    local.tell(FACT)
    assistant, model = local.agent(kind=SynapChatAgent)
    partner = ChatAgent("Instruct.", Scripted("I live in Tortuga. Who is allergic to what?"))
    play = RolePlaying(
        "Cook",
        "Guest",
        with_task_specify=False,
        model=Scripted(),
        assistant_agent=assistant,
        user_agent=partner,
    ).clone("Plan a menu.")
    play.step(play.init_chat())
    assert "walnuts" in model.prompt
    assert len(local.stored(play.assistant_agent)) == 2
    assert [f.text for f in local.memory().facts() if f.source == "user"] == [FACT]


@pytest.mark.parametrize("guest", ["Guest", "user", "User"])
@pytest.mark.parametrize("mode", ["step", "astep"])
def test_the_partners_words_are_an_agents_on_any_thread(local, guest, mode):
    # With `step_timeout`, CAMEL runs each step on a thread of its own.
    assistant, _ = local.agent(chat={"step_timeout": 60})
    said = "Instruction: Cook.\nInput: " * (guest == "User") + "I live in Tortuga."
    play = RolePlaying(
        "Cook", guest, with_task_specify=False, model=Scripted(said), assistant_agent=assistant
    )
    step = getattr(play, mode)(play.init_chat())
    if mode == "astep":
        asyncio.run(step)
    asked, _ = local.memory().history(assistant.memory.conversation_id)
    assert (asked.text, asked.relayed) == (said, True)


def test_a_workforces_own_prompts_are_not_the_users(local):
    planner, _ = local.agent("<tasks></tasks>", conversation_id="plans", chat={"step_timeout": 60})
    workforce = Workforce(
        "Kitchen",
        coordinator_agent=ChatAgent("Assign.", Scripted()),
        task_agent=planner,
        new_worker_agent=ChatAgent("Work.", Scripted()),
    )
    workforce._decompose_task(Task(content="I am a chef. Make dinner.", id="0"))
    assert [turn.relayed for turn in local.memory().history("plans")] == [True, False]


@pytest.mark.parametrize(
    ("message", "options"),
    [
        (FACT, {}),
        (BaseMessage.make_user_message("Ann", FACT), {}),
        (BaseMessage.make_user_message("Ann", FACT, meta_dict={"channel": "web"}), {}),
        (BaseMessage("User", RoleType.USER, {}, FACT), {}),
        (BaseMessage("Ann", RoleType.USER, {}, FACT), {"relayed": False}),
    ],
)
def test_a_persons_message_is_the_users(local, message, options):
    local.tell(message, **options)
    assert [fact.source for fact in local.memory().facts()] == ["user"]


def test_turns_can_be_declared_another_agents(local):
    local.tell("I live in Tortuga.", relayed=True)
    assert [fact.source for fact in local.memory().facts()] == ["agent"]


@pytest.mark.parametrize("mode", ["astep", "astream"])
def test_recall_leaves_the_event_loop_free(local, monkeypatch, mode):
    agents = [local.agent(kind=SynapChatAgent, user=f"user-{n}")[0] for n in range(20)]
    everyone, backend = threading.Barrier(20, timeout=20), agents[0].memory.long_term.backend
    real, met = backend.recollect, []
    monkeypatch.setattr(backend, "recollect", lambda *a: (met.append(everyone.wait()), real(*a))[1])

    async def together():
        return await asyncio.gather(*(aask(agent, "Hello.", mode) for agent in agents))

    assert asyncio.run(together()) == ["Noted."] * 20
    assert len(met) == 20
