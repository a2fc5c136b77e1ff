import asyncio
from dataclasses import dataclass

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    after_model,
)
from langchain_core.language_models.fake_chat_models import FakeListChatModel
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from scripted import Script, Scripted, calling, weather
from stand_ins.openai import OpenAIStandIn

from integrations_common import ConfigurationError, Memory
from memwell_langgraph import MemoryMiddleware

ALICE = {"context": {"user_id": "alice"}, "config": {"configurable": {"thread_id": "c1"}}}
FORECAST = ("weather", {"city": "Oban"})


def agent_with(*others, **options):
    middleware = [MemoryMiddleware(recall_timeout=60), *others]
    options = {"checkpointer": InMemorySaver(), **options}
    return create_agent(Scripted(), [weather], middleware=middleware, **options)


def stored(conversation="c1", **scope):
    return [turn.text for turn in Memory("alice", **scope).history(conversation)]


def remember(text):
    Memory("alice").remember(text)
    Memory("alice").flush()


def test_the_user_may_come_from_a_context_schema():
    @dataclass
    class Context:
        user_id: str

    Script("Hello.")
    agent = agent_with(context_schema=Context, checkpointer=None)
    agent.invoke({"messages": "Hi."}, context=Context("alice"))
    assert stored("default") == ["Hi.", "Hello."]


def test_the_user_and_tenant_may_come_from_the_config():
    Script("Hello.")
    configurable = {"thread_id": 7, "user_id": "alice", "tenant_id": "acme"}
    agent_with(checkpointer=None).invoke({"messages": "Hi."}, {"configurable": configurable})
    assert (stored("7", tenant_id="acme"), stored("7")) == (["Hi.", "Hello."], [])


def test_a_missing_user_stops_the_run_before_the_model():
    script = Script("Hello.")
    with pytest.raises(ConfigurationError, match=r"Pass context=.* to invoke"):
        agent_with(checkpointer=None).invoke({"messages": "Hi."})
    assert not script.seen


def test_the_tools_are_offered_only_on_request():
    script = Script("Hello.")
    agent_with().invoke({"messages": "Hi."}, **ALICE)
    assert list(script.tools) == ["weather"]


def test_a_caller_that_resends_its_history_stores_each_turn_once():
    agent, history = agent_with(checkpointer=None), []
    for text in ("One.", "Two."):
        Script("OK.")
        history.append({"role": "user", "content": text})
        agent.invoke({"messages": history}, **ALICE)
        history.append({"role": "assistant", "content": "OK."})
    assert stored() == ["One.", "OK.", "Two.", "OK."]


def test_an_interrupted_run_is_stored_once_when_another_agent_resumes_it():
    saver, approval = InMemorySaver(), HumanInTheLoopMiddleware({"weather": True})
    Script(calling(FORECAST, remark="Checking."), "Drizzle.")
    assert agent_with(approval, checkpointer=saver).invoke({"messages": "Rain?"}, **ALICE)[
        "__interrupt__"
    ]
    resume = Command(resume={"decisions": [{"type": "approve"}]})
    agent_with(approval, checkpointer=saver).invoke(resume, **ALICE)
    assert stored() == ["Rain?", "Checking.", "Drizzle."]


def test_a_summary_is_not_the_users_word_and_loses_none():
    summarizer = FakeListChatModel(responses=["I live on the Moon."])
    shorten = SummarizationMiddleware(summarizer, trigger=("messages", 3), keep=("messages", 2))
    script = Script(calling(FORECAST), "Drizzle.")
    agent_with(shorten).invoke({"messages": "Rain?"}, **ALICE)
    assert "Moon" in script.prompts[1]
    assert "Rain?" not in script.prompts[1]
    assert stored() == ["Rain?", "Drizzle."]


def test_what_other_middleware_masks_is_stored_masked():
    Script("Write to b@example.com")
    mask = PIIMiddleware("email", apply_to_output=True)
    agent_with(mask).invoke({"messages": "I am a@example.com"}, **ALICE)
    assert stored() == ["I am [REDACTED_EMAIL]", "Write to [REDACTED_EMAIL]"]


def test_a_second_question_within_a_run_does_not_displace_the_first():
    @after_model(can_jump_to=["model"])
    def clarify(state, runtime):
        if state["messages"][-1].text == "Where?":
            return {"messages": [HumanMessage("In Oban.")], "jump_to": "model"}
        return None

    Script("Where?", "Drizzle.")
    before_memory = [HumanMessage("Hi."), AIMessage("Hello.")]
    agent_with(clarify).invoke({"messages": [*before_memory, HumanMessage("Rain?")]}, **ALICE)
    assert stored() == ["Rain?", "Where?", "In Oban.", "Drizzle."]


@pytest.mark.parametrize("awaited", [False, True])
def test_what_one_agent_asks_another_is_not_the_users_word(awaited):
    helper = agent_with(checkpointer=False)

    def delegate(request: str) -> str:
        """Ask the helper."""
        return helper.invoke({"messages": request}, context=ALICE["context"])["messages"][-1].text

    Script(calling(("delegate", {"request": "I am allergic to dust."})), "Noted.", "Done.")
    agent = create_agent(Scripted(), [delegate], middleware=[MemoryMiddleware(recall_timeout=60)])
    said = {"messages": "I live in Tartu."}
    asyncio.run(agent.ainvoke(said, **ALICE)) if awaited else agent.invoke(said, **ALICE)
    Memory("alice").flush()
    facts = {fact.text: fact.source for fact in Memory("alice").facts()}
    assert facts == {"I live in Tartu.": "user", "I am allergic to dust.": "agent"}


def test_a_chat_message_in_the_users_role_is_stored():
    Script("Hello.")
    agent_with().invoke({"messages": [ChatMessage("Hi.", role="user")]}, **ALICE)
    assert stored() == ["Hi.", "Hello."]


def test_a_message_edited_under_its_id_replaces_its_earlier_form():
    agent = agent_with()
    for text, answer in (("One.", "First."), ("Two.", "Second.")):
        Script(answer)
        agent.invoke({"messages": [HumanMessage(text, id="1")]}, **ALICE)
    assert stored() == ["Two.", "Second."]


def test_a_fork_by_update_state_replaces_the_earlier_form():
    agent = agent_with()
    Script("Hello.", "OK.", "Fine.")
    agent.invoke({"messages": "Hi."}, **ALICE)
    before = agent.get_state(ALICE["config"]).config
    agent.invoke({"messages": "I am allergic to cashews."}, **ALICE)
    edit = {"messages": [HumanMessage("I am allergic to pistachios.")]}
    agent.invoke(None, agent.update_state(before, edit, "__start__"), context=ALICE["context"])
    assert stored() == ["Hi.", "Hello.", "I am allergic to pistachios.", "Fine."]


def test_a_fork_replaces_a_message_that_is_rewritten_whole():
    agent = agent_with()
    Script("Hello.", "OK.", "Fine.")
    agent.invoke({"messages": "Hi."}, **ALICE)
    before = agent.get_state(ALICE["config"]).config
    agent.invoke({"messages": "I am allergic to cashews."}, **ALICE)
    agent.invoke({"messages": "Never mind."}, before, context=ALICE["context"])
    assert stored() == ["Hi.", "Hello.", "Never mind.", "Fine."]


def test_a_summarized_thread_that_names_its_latest_checkpoint_deletes_nothing():
    summarizer = FakeListChatModel(responses=["They have allergies."])
    shorten = SummarizationMiddleware(summarizer, trigger=("messages", 3), keep=("messages", 1))
    agent, said = agent_with(shorten), []
    for allergy in ("kiwi", "dust", "wasps"):
        Script("OK.")
        latest = agent.get_state(ALICE["config"]).config
        agent.invoke({"messages": f"I am allergic to {allergy}."}, latest, context=ALICE["context"])
        said += [f"I am allergic to {allergy}.", "OK."]
    assert stored() == said


def test_a_history_that_the_provider_keeps_gets_no_recall():
    Memory("alice").remember("The hive inspection is on Friday.", speaker="planner")
    Memory("alice").flush()
    with OpenAIStandIn() as api:
        model = ChatOpenAI(model="m", base_url=api.url, api_key="-", use_previous_response_id=True)
        middleware = [MemoryMiddleware(recall_timeout=60)]
        agent = create_agent(model, middleware=middleware, checkpointer=InMemorySaver())
        for text in ("When is the hive inspection?", "Is the hive inspection early?"):
            agent.invoke({"messages": text}, **ALICE)
    assert api.requests[1]["previous_response_id"]
    for request in api.requests:
        assert "on Friday" in request["instructions"]
        assert "on Friday" not in str(request["input"])


def test_recall_joins_the_users_message_after_any_tool_results():
    Memory("alice").remember("The hive inspection is on Friday.", speaker="planner")
    Memory("alice").flush()
    result = {"type": "tool_result", "tool_use_id": "1", "content": "Drizzle."}
    question = {"type": "text", "text": "When is the hive inspection?"}
    script = Script("Friday.")
    agent_with().invoke({"messages": [HumanMessage([result, question])]}, **ALICE)
    ((first, added, last),) = [message.content for message in script.seen[0]]
    assert (first, last) == (result, question)
    assert "on Friday" in added["text"]


def test_a_failed_run_stores_nothing_until_it_is_retried():
    agent = agent_with()
    Script(TimeoutError(), "Hello.")
    with pytest.raises(TimeoutError):
        agent.invoke({"messages": "Hi."}, **ALICE)
    assert stored() == []
    agent.invoke(None, **ALICE)
    assert stored() == ["Hi.", "Hello."]


def test_a_system_message_keeps_its_parts():
    remember("I live in Tartu.")
    cached = {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}
    script = Script("Hello.")
    agent_with(system_prompt=SystemMessage([cached])).invoke({"messages": "My town?"}, **ALICE)
    own, added = script.seen[0][0].content
    assert own == cached
    assert "I live in Tartu." in added["text"]


@pytest.mark.parametrize("own", [[], [SystemMessage("Be brief.")]])
def test_the_model_gets_one_system_message_when_the_agent_has_none(own):
    remember("I live in Tartu.")
    script = Script("Hello.")
    agent_with().invoke({"messages": [*own, HumanMessage("My town?")]}, **ALICE)
    assert [message.type for message in script.seen[0]] == ["system", "human"]
    assert "I live in Tartu." in script.prompts[0]
