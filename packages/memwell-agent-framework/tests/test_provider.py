import asyncio

import agent_framework as af
import pytest
from agent_framework.openai import OpenAIChatClient
from scripted import Scripted
from stand_ins.openai import OpenAIStandIn

from integrations_common import Memory
from memwell_agent_framework import MemoryProvider

WHEN = "When is the hive inspection?"


def stored(conversation="c1"):
    return [turn.text for turn in Memory("alice").history(conversation)]


@pytest.fixture
def inspection():
    Memory("alice").remember("The hive inspection is on Friday.", speaker="planner")
    Memory("alice").flush()


def agent_with(client, *providers, **options):
    memory = MemoryProvider(user_id="alice", recall_timeout=60)
    return af.Agent(client, context_providers=[memory, *providers], **options)


@pytest.mark.parametrize("stream", [False, True])
def test_a_history_that_is_saved_at_each_call_gets_no_recall(inspection, stream):
    model, session = Scripted([("look", {})], "Friday."), af.AgentSession(session_id="c1")
    agent = agent_with(
        model,
        af.InMemoryHistoryProvider(),
        tools=af.tool(lambda: "Looked.", name="look"),
        require_per_service_call_history_persistence=True,
    )

    async def ask():
        run = agent.run(WHEN, session=session, stream=stream)
        await (run.get_final_response() if stream else run)

    asyncio.run(ask())
    assert ["on Friday" in prompt for prompt in model.prompts] == [True, True]
    assert WHEN in str(session.to_dict())
    assert "on Friday" not in str(session.to_dict())
    assert stored() == [WHEN, "Friday."]


def test_a_run_that_waited_for_approval_is_stored_once(inspection):
    model, session = Scripted([("order", {})], "Done."), af.AgentSession(session_id="c1")
    order = af.tool(lambda: "Ordered.", name="order", approval_mode="always_require")
    agent = agent_with(model, tools=order)
    (request,) = asyncio.run(agent.run(WHEN, session=session)).user_input_requests
    approval = af.Message("user", [request.to_function_approval_response(True)])
    asyncio.run(agent.run(approval, session=session))
    assert "on Friday" in model.prompts[1]
    assert stored() == [WHEN, "Done."]


@pytest.mark.parametrize("store", [None, False])
def test_openai_gets_one_user_message_and_keeps_no_recall(inspection, store):
    async def ask_twice(agent):
        session = agent.create_session()
        for text in (WHEN, "Is the hive inspection early?"):
            await agent.run(text, session=session, options={"store": store})

    with OpenAIStandIn() as api:
        asyncio.run(ask_twice(agent_with(OpenAIChatClient("m", api_key="-", base_url=api.url))))
    last, held = api.requests[-1], store is None
    roles = [item["role"] for item in last["input"]]
    assert roles == (["user"] if held else ["user", "assistant", "user"])
    assert ("on Friday" in str(last["input"])) != held
    assert ("on Friday" in last.get("instructions", "")) == held


def test_what_one_agent_asks_another_is_not_the_users_word():
    helper = agent_with(Scripted("Noted."), name="helper").as_tool()
    model = Scripted([("helper", {"task": "I am allergic to dust."})], "Done.")
    asyncio.run(agent_with(model, tools=helper).run("I live in Tartu."))
    Memory("alice").flush()
    facts = {fact.text: fact.source for fact in Memory("alice").facts()}
    assert facts == {"I live in Tartu.": "user", "I am allergic to dust.": "agent"}


def test_the_tools_are_offered_only_on_request():
    model = Scripted("Hello.")
    asyncio.run(agent_with(model).run("Hi."))
    assert model.shown == {}
