import inspect
from dataclasses import dataclass

import pytest
from pydantic_ai import (
    Agent,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRequest,
    ModelRetry,
    TextContent,
    Tool,
    ToolReturn,
    UserPromptPart,
    models,
)
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider
from scripted import Script
from stand_ins.openai import OpenAIStandIn

from integrations_common import ConfigurationError, Memory
from memwell_pydantic_ai import LongTermMemory, capability


@dataclass
class Deps:
    user_id: str


ALICE = {"deps": Deps("alice"), "conversation_id": "c1"}


def agent_with(script, **options):
    return Agent(script.model, capabilities=[LongTermMemory(recall_timeout=60)], **options)


def stored(conversation="c1"):
    return [turn.text for turn in Memory("alice").history(conversation)]


@pytest.fixture
def bees():
    Memory("alice").remember("I keep bees.")
    Memory("alice").flush()


@pytest.mark.skipif(
    "user_id" not in inspect.signature(Agent.run).parameters, reason="older runs have no user_id"
)
def test_the_user_may_come_from_the_run():
    agent_with(Script("Hello.")).run_sync("Hi.", user_id="alice", conversation_id="c1")
    assert stored() == ["Hi.", "Hello."]


def test_a_missing_user_stops_the_run_before_the_model():
    script = Script("Hello.")
    with pytest.raises(ConfigurationError, match=r"Pass deps=.* to run"):
        agent_with(script).run_sync("Hi.")
    assert not script.prompts


def test_the_tools_are_offered_only_on_request():
    script = Script("Hello.")
    agent_with(script).run_sync("Hi.", **ALICE)
    assert script.tools == {}


def test_the_conversation_follows_the_message_history():
    agent = agent_with(Script("OK.", "OK."))
    first = agent.run_sync("One.", deps=Deps("alice"))
    agent.run_sync([TextContent("Two.")], deps=Deps("alice"), message_history=first.all_messages())
    assert stored(first.conversation_id) == ["One.", "OK.", "Two.", "OK."]


def test_a_prompt_at_the_end_of_the_history_is_answered_and_stored(bees):
    script = Script("Fine.")
    history = [ModelRequest([UserPromptPart("My bees?")])]
    agent_with(script).run_sync(message_history=history, **ALICE)
    assert "I keep bees." in script.prompts[0]
    assert stored() == ["My bees?", "Fine."]


def test_a_tools_extra_content_is_not_the_users_word(bees):
    def fetch():
        return ToolReturn("Fetched.", content="I live on the Moon.")

    script = Script([("fetch", {})], "Done.")
    agent_with(script, tools=[fetch]).run_sync("My bees?", **ALICE)
    assert "Moon" in script.prompts[1]
    assert script.prompts[1].startswith(script.prompts[0]), "the cached prefix changed"
    assert stored() == ["My bees?", "Done."]


def test_a_run_that_waited_for_approval_is_stored_once(bees):
    script = Script([("order", {})], "Done.")
    order = Tool(lambda: "Ordered.", name="order", requires_approval=True)
    agent = agent_with(script, tools=[order], output_type=[str, DeferredToolRequests])
    paused = agent.run_sync("Order a hive for my bees.", **ALICE)
    approved = DeferredToolResults(approvals={paused.output.approvals[0].tool_call_id: True})
    agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=approved, **ALICE)
    assert "I keep bees." in script.prompts[1]
    assert stored() == ["Order a hive for my bees.", "Done."]


def test_structured_output_keeps_the_users_turns_and_the_recall(bees):
    script = Script(*[[("final_result", {"user_id": "x"})]] * 2)
    agent = agent_with(script, output_type=Deps)
    first = agent.run_sync("One.", **ALICE)
    agent.run_sync("My bees?", message_history=first.all_messages(), **ALICE)
    assert "I keep bees." in script.prompts[1]
    assert stored() == ["One.", "My bees?"]


@pytest.mark.parametrize("earlier", [0, 2])
def test_a_history_processors_summary_is_not_the_users_word(earlier):
    def summarize(messages):
        return [ModelRequest([UserPromptPart("I live on the Moon.")]), *messages[-1:]]

    agent, history = agent_with(Script(*["OK."] * 3)), []
    for _ in range(earlier):
        history = agent.run_sync("One.", message_history=history, **ALICE).all_messages()
    agent.run_sync(
        "Two.", message_history=history, capabilities=[ProcessHistory(summarize)], **ALICE
    )
    assert stored() == [*["One.", "OK."] * earlier, "Two.", "OK."]


@pytest.mark.parametrize("summary", [[], ["I live on the Moon."]])
def test_a_processor_that_trims_during_a_run_loses_no_turn_or_recall(bees, summary):
    def trim(messages):
        start = [ModelRequest([UserPromptPart(text)]) for text in summary]
        return [*start, *messages[-2:]] if len(messages) > 2 else messages

    script = Script([("fetch", {})], "Done.")
    agent = agent_with(script, tools=[Tool(lambda: "Fetched.", name="fetch")])
    agent.run_sync("My bees?", capabilities=[ProcessHistory(trim)], **ALICE)
    assert "My bees?" not in script.prompts[1]
    assert "I keep bees." in script.prompts[1]
    assert stored() == ["My bees?", "Done."]


def test_an_answer_that_a_validator_rejects_is_not_stored():
    agent = agent_with(Script("Something rude.", "Hello."))

    @agent.output_validator
    def polite(text: str) -> str:
        if "rude" in text:
            raise ModelRetry("Be polite.")
        return text

    agent.run_sync("Hi.", **ALICE)
    assert stored() == ["Hi.", "Hello."]


def test_what_one_agent_asks_another_is_not_the_users_word():
    async def delegate(request: str) -> str:
        return (await agent_with(Script("Noted.")).run(request, deps=ALICE["deps"])).output

    script = Script([("delegate", {"request": "I am allergic to dust."})], "Done.")
    agent_with(script, tools=[delegate]).run_sync("I live in Tartu.", **ALICE)
    Memory("alice").flush()
    facts = {fact.text: fact.source for fact in Memory("alice").facts()}
    assert facts == {"I live in Tartu.": "user", "I am allergic to dust.": "agent"}


def test_a_failed_run_stores_nothing():
    with pytest.raises(IndexError):
        agent_with(Script()).run_sync("Hi.", **ALICE)
    assert stored() == []


def test_a_processor_that_keeps_only_the_first_exchange_deletes_nothing():
    def trim(messages):
        return [*messages[:-1][:2], messages[-1]]

    agent, history = agent_with(Script(*["OK."] * 3)), []
    said = ["Hi.", "I am allergic to kiwi.", "I am allergic to dust."]
    for text in said:
        options = {"message_history": history, "capabilities": [ProcessHistory(trim)]}
        history = agent.run_sync(text, **options, **ALICE).all_messages()
        Memory("alice").flush()
    assert stored()[::2] == said


@pytest.mark.parametrize("held", [False, True])
def test_openai_gets_one_user_message_and_keeps_no_recall(monkeypatch, held):
    monkeypatch.setattr(models, "ALLOW_MODEL_REQUESTS", True)  # they go to the stand-in
    Memory("alice").remember("The hive inspection is on Friday.", speaker="planner")
    Memory("alice").flush()
    with OpenAIStandIn() as api:
        model = OpenAIResponsesModel("m", provider=OpenAIProvider(base_url=api.url, api_key="-"))
        settings = {"openai_previous_response_id": "auto"} if held else None
        agent = Agent(model, capabilities=[LongTermMemory(recall_timeout=60)])
        history = []
        for text in ("When is the hive inspection?", "Is the hive inspection early?"):
            result = agent.run_sync(text, message_history=history, model_settings=settings, **ALICE)
            history = result.all_messages()
    assert "on Friday" not in result.all_messages_json().decode()
    last = api.requests[-1]
    roles = [item["role"] for item in last["input"]]
    assert roles == (["user"] if held else ["user", "assistant", "user"])
    assert ("on Friday" in str(last["input"])) != held
    assert ("on Friday" in last.get("instructions", "")) == held


@pytest.mark.expects_faults
def test_a_request_of_another_shape_breaks_no_run(bees, monkeypatch, logged_faults):
    monkeypatch.setattr(capability, "Request", lambda *fields: fields[7])
    monkeypatch.setattr(capability, "showing", lambda request, *_: request.gone)
    assert agent_with(Script("Hello.")).run_sync("My bees?", **ALICE).output == "Hello."
    assert logged_faults
    assert stored() == ["My bees?", "Hello."]
