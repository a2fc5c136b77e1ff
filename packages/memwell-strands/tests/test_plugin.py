import pytest
from pydantic import BaseModel
from scripted import Scripted
from strands import Agent, ToolContext, tool
from strands.agent.conversation_manager import SlidingWindowConversationManager
from strands.tools.executors import ConcurrentToolExecutor, SequentialToolExecutor

from integrations_common import Memory
from memwell_strands import LongTermMemory

WHEN = "When is the hive inspection?"


def stored(agent):
    return [turn.text for turn in Memory("alice").history(agent.session_id)]


@pytest.fixture
def inspection():
    Memory("alice").remember("The hive inspection is on Friday.", speaker="planner")
    Memory("alice").flush()


def agent_with(model, **options):
    plugins, state = [LongTermMemory(recall_timeout=60)], {"user_id": "alice"}
    return Agent(model, plugins=plugins, state=state, callback_handler=None, **options)


def test_recall_comes_after_the_cache_points(inspection):
    Memory("alice").remember("I live in Tartu.")
    Memory("alice").flush()
    system = [{"text": "Be brief."}, {"cachePoint": {"type": "default"}}]
    model = Scripted("Friday.")
    agent_with(model, system_prompt=system)(WHEN)
    (call,) = model.calls
    *own, persona = call["system_prompt_content"]
    assert (own, "Tartu" in persona["text"]) == (system, True)
    question, recalled = call["messages"][0]["content"]
    assert (question["text"], "on Friday" in recalled["text"]) == (WHEN, True)
    assert call["dynamic_trailing_blocks"] == 1
    assert model.shown == {}, "tools were offered unasked"


def test_a_stateful_models_messages_get_no_recall(inspection):
    model = type("Stateful", (Scripted,), {"stateful": True})("Friday.")
    agent = agent_with(model)
    agent(WHEN)
    assert "on Friday" in model.systems[0]
    assert "on Friday" not in str(model.calls[0]["messages"])
    assert stored(agent) == [WHEN, "Friday."]


def test_what_the_conversation_manager_drops_is_still_recorded():
    window = SlidingWindowConversationManager(window_size=0)
    agent = agent_with(Scripted("Hello."), conversation_manager=window)
    agent("Hi.")
    assert (agent.messages, stored(agent)) == ([], ["Hi.", "Hello."])


def test_the_demand_for_structured_output_is_not_the_users_word(inspection):
    class Day(BaseModel):
        name: str

    model = Scripted("Friday.", [("Day", {"name": "Friday"})])
    agent = agent_with(model)
    agent(WHEN, structured_output_model=Day)
    assert model.prompts[1].startswith(model.prompts[0])
    assert stored(agent) == [WHEN, "Friday."]


def test_an_interrupted_run_is_stored_once(inspection):
    @tool(context=True)
    def order(tool_context: ToolContext) -> str:
        """Order a hive."""
        return tool_context.interrupt("approve")

    model = Scripted([("order", {})], "Done.")
    agent = agent_with(model, tools=[order])
    (pause,) = agent(WHEN).interrupts
    agent([{"interruptResponse": {"interruptId": pause.id, "response": "yes"}}])
    assert "on Friday" in model.prompts[1]
    assert stored(agent) == [WHEN, "Done."]


@pytest.mark.parametrize("executor", [ConcurrentToolExecutor, SequentialToolExecutor])
@pytest.mark.parametrize("by_hand", [False, True])
def test_what_one_agent_asks_another_is_not_the_users_word(executor, by_hand):
    inner = agent_with(Scripted("Noted."), name="helper")

    @tool
    def helper(input: str) -> str:
        """Ask the helper."""
        return str(inner(input))

    model = Scripted([("helper", {"input": "I am allergic to dust."})], "Done.")
    tools = [helper if by_hand else inner.as_tool()]
    agent_with(model, tools=tools, tool_executor=executor())("I live in Tartu.")
    Memory("alice").flush()
    facts = {fact.text: fact.source for fact in Memory("alice").facts()}
    assert facts == {"I live in Tartu.": "user", "I am allergic to dust.": "agent"}


def test_a_history_that_is_handed_over_is_not_recorded():
    agent, said = agent_with(Scripted("Fine.")), [("user", "Hi."), ("assistant", "Hello.")]
    agent(
        [{"role": role, "content": [{"text": text}]} for role, text in [*said, ("user", "Well?")]]
    )
    assert stored(agent) == ["Well?", "Fine."]


def test_a_run_that_fails_or_is_blocked_stores_nothing():
    agent = agent_with(Scripted("Blocked.", stop="guardrail_intervened"))
    agent("Something rude.")
    with pytest.raises(Exception, match="pop from empty list"):
        agent("Hi.")
    assert stored(agent) == []
