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
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from scripted import Script, Scripted, calling, weather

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


def test_a_chat_message_in_the_users_role_is_stored():
    Script("Hello.")
    agent_with().invoke({"messages": [ChatMessage("Hi.", role="user")]}, **ALICE)
    assert stored() == ["Hi.", "Hello."]


def test_a_message_edited_under_its_id_is_stored():
    for text in ("One.", "Two."):
        Script("OK.")
        agent_with().invoke({"messages": [HumanMessage(text, id="1")]}, **ALICE)
    assert stored() == ["One.", "OK.", "Two.", "OK."]


def test_a_failed_run_stores_nothing_until_it_is_retried():
    agent = agent_with()
    Script(TimeoutError(), "Hello.")
    with pytest.raises(TimeoutError):
        agent.invoke({"messages": "Hi."}, **ALICE)
    assert stored() == []
    agent.invoke(None, **ALICE)
    assert stored() == ["Hi.", "Hello."]


def test_a_system_message_keeps_its_parts():
    remember("I keep bees.")
    cached = {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}
    script = Script("Hello.")
    agent_with(system_prompt=SystemMessage([cached])).invoke({"messages": "My bees?"}, **ALICE)
    own, added = script.seen[0][0].content
    assert own == cached
    assert "I keep bees." in added["text"]


@pytest.mark.parametrize("own", [[], [SystemMessage("Be brief.")]])
def test_the_model_gets_one_system_message_when_the_agent_has_none(own):
    remember("I keep bees.")
    script = Script("Hello.")
    agent_with().invoke({"messages": [*own, HumanMessage("My bees?")]}, **ALICE)
    assert [message.type for message in script.seen[0]] == ["system", "human"]
    assert "I keep bees." in script.prompts[0]
