import asyncio
from contextlib import aclosing

import pytest
from agents import (
    Agent,
    GuardrailFunctionOutput,
    InputGuardrail,
    InputGuardrailTripwireTriggered,
    OutputGuardrail,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    RunState,
    SQLiteSession,
    function_tool,
)
from agents.run import ModelInputData
from agents.testing import ScriptedModel, assistant_message, function_call

from integrations_common import ConfigurationError, Memory
from integrations_common.adapter import Adapter
from memwell_openai_agents import MemoryRunner
from memwell_openai_agents.run import Run

ALICE = {"user_id": "alice"}


@pytest.fixture
def runner():
    return MemoryRunner(recall_timeout=60)


@pytest.fixture
def bees():
    Memory("alice").remember("I keep bees.")
    Memory("alice").flush()


@pytest.fixture
def inspection():
    Memory("alice").remember("The hive inspection is on Friday.", speaker="planner")
    Memory("alice").flush()


@function_tool(needs_approval=True)
def order() -> str:
    return "Ordered."


@function_tool
def weather() -> str:
    return "Drizzle."


def agent_that(*replies, name="Agent", **options):
    steps = [[assistant_message(reply) if isinstance(reply, str) else reply] for reply in replies]
    return Agent(name, model=ScriptedModel(steps), **options)


def call(tool, **arguments):
    return function_call(tool, arguments, call_id=f"call-{tool}")


def read(model_call):
    return f"{model_call.system_instructions} {model_call.input}"


def stored(conversation="default"):
    return [turn.text for turn in Memory("alice").history(conversation)]


def run(runner, *arguments, streamed=False, **options):
    async def to_the_end():
        if not streamed:
            return await runner.run(*arguments, context=ALICE, **options)
        result = runner.run_streamed(*arguments, context=ALICE, **options)
        async for _ in result.stream_events():
            pass
        return result

    return asyncio.run(to_the_end())


def test_a_missing_user_stops_the_run_before_the_model(runner):
    agent = agent_that("Hello.")
    with pytest.raises(ConfigurationError, match=r"Pass context=.* to run"):
        asyncio.run(runner.run(agent, "Hi."))
    assert not agent.model.calls


def test_a_caller_that_resends_its_history_stores_each_turn_once(runner):
    agent = agent_that(call("weather"), "OK.", tools=[weather])
    agent.tool_use_behavior = "stop_on_first_tool"
    history = run(runner, agent, "One.").to_input_list()
    run(runner, agent, [*history, {"role": "user", "content": "Two."}])
    assert stored() == ["One.", "Two.", "OK."]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("side", ["input", "output"])
def test_what_a_guardrail_blocks_is_not_remembered(runner, side, streamed):
    guardrail = {"input": InputGuardrail, "output": OutputGuardrail}[side]
    tripping = [guardrail(lambda *_: GuardrailFunctionOutput(None, tripwire_triggered=True))]
    agent = agent_that("Something rude.", **{f"{side}_guardrails": tripping})
    with pytest.raises((InputGuardrailTripwireTriggered, OutputGuardrailTripwireTriggered)):
        run(runner, agent, "Be rude.", streamed=streamed)
    assert stored() == []


@pytest.mark.parametrize("streamed", [False, True])
def test_a_run_that_waited_for_approval_is_stored_once(runner, bees, streamed):
    agent, session = agent_that(call("order"), "Done.", tools=[order]), SQLiteSession("c1")
    paused = run(runner, agent, "Order a hive for my bees.", session=session, streamed=streamed)
    saved = paused.to_state().to_string()
    assert "I keep bees." not in saved

    state = asyncio.run(RunState.from_string(agent, saved))
    state.approve(state.get_interruptions()[0])
    asyncio.run(MemoryRunner(recall_timeout=60).run(agent, state, session=session))
    assert "I keep bees." in read(agent.model.calls[1])
    assert stored("c1") == ["Order a hive for my bees.", "Done."]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("place", [{}, {"conversation_id": "conv_1"}])
def test_remarks_before_pauses_are_stored_once_in_their_conversation(runner, streamed, place):
    pauses = [[assistant_message("Ordering."), function_call("order", {}, call_id=n)] for n in "12"]
    model = ScriptedModel([*pauses, [assistant_message("Done.")]])
    agent = Agent("Agent", model=model, tools=[order])
    result = run(runner, agent, "Two hives.", streamed=streamed, **place)
    for _ in pauses:
        state = asyncio.run(RunState.from_string(agent, result.to_state().to_string()))
        state.approve(state.get_interruptions()[0])
        result = run(runner, agent, state, streamed=streamed)
    assert stored(*place.values()) == ["Two hives.", "Ordering.", "Ordering.", "Done."]


def test_a_reader_that_leaves_the_stream_early_loses_no_turn(runner):
    async def read_one_event():
        result = runner.run_streamed(agent_that("Hello."), "Hi.", context=ALICE)
        async with aclosing(result.stream_events()) as events:
            await anext(events)

    asyncio.run(read_one_event())
    assert stored() == ["Hi.", "Hello."]


def test_the_callers_filter_runs_first_and_its_config_is_unchanged(runner, bees):
    async def own(data):
        return ModelInputData(data.model_data.input, "Be brief.")

    agent, config = agent_that("Hello."), RunConfig(call_model_input_filter=own, group_id="g")
    run(runner, agent, "My bees?", run_config=config)
    assert agent.model.calls[0].system_instructions.startswith("Be brief.\n\n<memwell_memory>")
    assert config.call_model_input_filter is own
    assert stored("g") == ["My bees?", "Hello."]


def test_a_history_that_the_provider_keeps_gets_no_recall(runner, inspection):
    agent = agent_that(call("weather"), "Friday.", tools=[weather])
    run(runner, agent, "When is the hive inspection?", conversation_id="conv_1")
    for model_call in agent.model.calls:
        assert "on Friday" in model_call.system_instructions
        assert "on Friday" not in str(model_call.input)
    assert stored("conv_1") == ["When is the hive inspection?", "Friday."]


def test_a_handoff_keeps_the_recall(runner, bees):
    expert = agent_that("Feed them.", name="Expert")
    run(runner, agent_that(call("transfer_to_expert"), handoffs=[expert]), "My bees?")
    assert "I keep bees." in read(expert.model.calls[0])
    assert stored() == ["My bees?", "Feed them."]


def test_what_one_agent_asks_another_is_not_the_users_word(runner):
    helper = agent_that("Noted.", name="Helper").as_tool("helper", "Ask the helper.")
    agent = agent_that(call("helper", input="I live on the Moon."), "Hello.", tools=[helper])
    run(runner, agent, "Hi.")
    assert stored() == ["Hi.", "Hello."]


EARLIER = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]
WHEN = {"role": "user", "content": "When is the hive inspection?"}


@pytest.mark.parametrize(
    ("items", "options"),
    [
        ([WHEN], {}),  # the next run may name this one's response
        ([*EARLIER, WHEN], {"previous_response_id": "resp_1"}),
        ([*EARLIER, WHEN], {"auto_previous_response_id": True}),
    ],
)
def test_a_message_that_the_provider_may_keep_gets_no_recall(runner, inspection, items, options):
    agent = agent_that("Friday.")
    run(runner, agent, items, **options)
    assert "on Friday" in agent.model.calls[0].system_instructions
    assert agent.model.calls[0].input == items


def test_a_resumed_run_knows_that_the_provider_keeps_its_history(runner, inspection):
    agent = agent_that(call("order"), "Done.", tools=[order])
    state = run(runner, agent, [*EARLIER, WHEN], auto_previous_response_id=True).to_state()
    assert Run(Adapter(), state, {})._provider_holds_history
    plain = run(runner, agent_that(call("order"), tools=[order]), [*EARLIER, WHEN]).to_state()
    assert not Run(Adapter(), plain, {})._provider_holds_history


@pytest.mark.parametrize("streamed", [False, True])
def test_after_a_handoff_the_recall_is_still_in_the_users_message(runner, inspection, streamed):
    expert = agent_that("Friday.", name="Expert")
    triage = agent_that(call("transfer_to_expert"), handoffs=[expert])
    result = run(runner, triage, [*EARLIER, WHEN], streamed=streamed)
    for model_call in (triage.model.calls[0], expert.model.calls[0]):
        assert [item.get("role") for item in model_call.input[:3]] == ["user", "assistant", "user"]
        assert "on Friday" in model_call.input[2]["content"]
    assert "on Friday" not in str(result.to_input_list())


@pytest.mark.parametrize("trimmer", ["call_model_input_filter", "session_input_callback"])
def test_a_callback_that_keeps_only_the_first_exchange_deletes_nothing(runner, trimmer):
    callbacks = {
        "call_model_input_filter": lambda data: ModelInputData(
            [*data.model_data.input[:-1][:2], data.model_data.input[-1]], None
        ),
        "session_input_callback": lambda history, new: [*history[:2], *new],
    }
    options = {"session": SQLiteSession("c1"), "run_config": {trimmer: callbacks[trimmer]}}
    said = ["Hi.", "I am allergic to kiwi.", "I am allergic to dust."]
    for text in said:
        run(runner, agent_that("OK."), text, **options)
        Memory("alice").flush()
    assert stored("c1")[::2] == said


@pytest.mark.expects_faults
def test_a_state_without_the_private_fields_breaks_no_run(runner, monkeypatch, logged_faults):
    """Outside this test such a fault fails the tests of resumed runs, since it is logged."""
    agent = agent_that(call("order"), "Done.", tools=[order])
    state = run(runner, agent, "One hive.").to_state()
    state.approve(state.get_interruptions()[0])
    resume = Run._resume
    monkeypatch.setattr(Run, "_resume", lambda self, _: resume(self, object()))
    assert run(runner, agent, state).final_output == "Done."
    assert "_session_items" in str(logged_faults)
    assert stored() == ["One hive.", "Done."]
