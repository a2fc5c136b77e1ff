import asyncio

import pytest
from google.adk.agents import Agent
from google.adk.apps import App
from google.adk.events import Event
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.adk.tools import preload_memory
from google.adk.tools.agent_tool import AgentTool
from google.adk.workflow import Workflow
from google.genai.types import Content, Part
from scripted import Scripted

from integrations_common import Memory
from memwell_google_adk import LongTermMemory

WHEN = "When is the hive inspection?"


def stored(conversation="c1"):
    return [turn.text for turn in Memory("alice").history(conversation)]


@pytest.fixture
def inspection():
    Memory("alice").remember("The hive inspection is on Friday.", speaker="planner")
    Memory("alice").flush()


def agent_that(*replies, name="agent", **options):
    return Agent(name=name, model=Scripted(replies=list(replies)), **options)


def runner_of(agent, plugins=None, **options):
    plugins = [LongTermMemory(recall_timeout=60)] if plugins is None else plugins
    app, sessions = App(name="shop", root_agent=agent, plugins=plugins), InMemorySessionService()
    return Runner(app=app, session_service=sessions, auto_create_session=True, **options)


def events(runner, text):
    message = Content(role="user", parts=[Part(text=text)])
    return runner.run_async(user_id="alice", session_id="c1", new_message=message)


def say(runner, *texts):
    async def in_one_task():
        return [event for text in texts async for event in events(runner, text)]

    return asyncio.run(in_one_task())


def test_a_reader_that_stops_at_the_final_response_loses_no_turn():
    async def read():
        run = events(runner_of(agent_that("Hello.")), "Hi.")
        assert (await anext(run)).is_final_response()
        recorded = stored()
        await run.aclose()
        return recorded

    assert asyncio.run(read()) == stored() == ["Hi.", "Hello."]


def test_what_one_agent_asks_another_is_not_the_users_word():
    helper = AgentTool(agent_that("Noted.", name="helper"))
    asking = [("helper", {"request": "I live on the Moon."})]
    say(runner_of(agent_that(asking, "Hello.", "Fine.", tools=[helper])), "Hi.", "Well?")
    said = [entry.turn.text for entry in Memory("alice").export()]
    assert said == ["Hi.", "Hello.", "Well?", "Fine."]


def test_after_a_transfer_the_recall_is_still_in_the_users_message(inspection):
    expert = agent_that("Friday.", name="expert")
    transfer = [("transfer_to_agent", {"agent_name": "expert"})]
    say(runner_of(agent_that("Hello.", transfer, sub_agents=[expert])), "Hi.", WHEN)
    (prompt,) = expert.model.prompts
    assert prompt.index("Hello.") < prompt.index("on Friday") < prompt.index(WHEN)
    assert stored() == ["Hi.", "Hello.", WHEN, "Friday."]


@pytest.mark.parametrize("by_hand", [False, True])
def test_what_a_workflow_hands_to_its_next_agent_is_not_the_users_word(inspection, by_hand):
    memory = LongTermMemory(recall_timeout=60)

    async def save(callback_context):
        await memory.add_session_to_memory(callback_context.session)

    first = agent_that("I live on the Moon.", name="first")
    second = agent_that("Fine.", name="second", after_agent_callback=save if by_hand else None)
    say(runner_of(Workflow(name="line", edges=[("START", first, second)]), [memory]), WHEN)
    assert "on Friday" in first.model.prompts[0]
    assert "Moon" in second.model.prompts[0]
    said = [(turn.role, turn.text) for turn in Memory("alice").history("c1")]
    assert said == [("user", WHEN), ("assistant", "I live on the Moon."), ("assistant", "Fine.")]


def test_events_that_an_application_wrote_itself_are_stored():
    said = [("user", "", "Hi."), ("desk", "", "Hello."), ("user", "", "Well?")]
    said += [("desk", "run-1", "Fine."), ("user", "", "Wait."), ("user", "run-2", "Go on.")]
    written = [Event(author=who, invocation_id=run, message=text) for who, run, text in said]
    names = {"app_name": "shop", "user_id": "alice", "session_id": "c1"}
    asyncio.run(LongTermMemory().add_events_to_memory(**names, events=written))
    assert stored() == [text for *_, text in said]


def test_the_app_can_be_the_tenant():
    memory = LongTermMemory(tenant_id=lambda run: run.app_name)
    say(runner_of(agent_that("Hello."), [memory]), "Hi.")
    assert (len(Memory("alice", tenant_id="shop").history("c1")), stored()) == (2, [])


def test_it_serves_adks_own_memory_calls(inspection):
    service, agent = (
        LongTermMemory(recall_timeout=60),
        agent_that("Friday.", tools=[preload_memory]),
    )
    said = say(runner_of(agent, [], memory_service=service), WHEN)
    assert "on Friday" in agent.model.prompts[0]
    assert stored() == []
    names = {"app_name": "shop", "user_id": "alice", "session_id": "c1"}
    asyncio.run(service.add_events_to_memory(**names, events=said, custom_metadata={"tier": 2}))
    (turn,) = Memory("alice").history("c1")
    assert (turn.role, turn.text, turn.metadata) == ("assistant", "Friday.", {"tier": 2})
    found = asyncio.run(service.search_memory(app_name="shop", user_id="bob", query=WHEN))
    assert found.memories == []
