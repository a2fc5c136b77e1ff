"""What an agent reports on Synap's live stream."""

import json

import pytest
from scripted import MODES, RAIN, ask, calling
from stand_ins.synap import WRITE

from integrations_common import set_auto_listen
from synap_camel_ai import create_synap_tools

ANSWER = {"content": "A little.", "reasoning_content": "Drizzle is rain."}
SAID = [("user", "Will it rain?"), ("assistant", "A little.")]


@pytest.mark.parametrize("mode", MODES)
def test_the_first_write_opens_the_stream_for_five_events_in_order(hosted, mode):
    synap = hosted.synap
    agent, _ = hosted.agent(RAIN, ANSWER, customer_id="acme")
    assert not synap.streams_opened
    ask(agent, "Will it rain?", mode)
    assert hosted.stored(agent) == SAID
    asked, *calls, first, second, thought, answered = synap.events
    assert (asked.event_type, answered.event_type) == ("user_message", "assistant_message")
    assert [(c.event_type, c.tool_name, json.loads(c.tool_args_json)) for c in calls] == [
        ("tool_call", "weather", {"city": city}) for city in ("Oban", "Mull")
    ]
    assert {(e.event_type, e.tool_call_id, e.tool_result_json) for e in (first, second)} == {
        ("tool_result", call.tool_call_id, "Drizzle, 11 degrees.") for call in calls
    }
    assert (thought.event_type, thought.content) == ("agent_thinking", "Drizzle is rain.")
    assert len({(e.conversation_id, e.user_id, e.customer_id) for e in synap.events}) == 1
    assert (synap.streams_opened, synap.asked(WRITE)) == (1, [])


@pytest.mark.parametrize("cause", ["refused", "variable", "call"])
def test_without_a_stream_turns_go_by_rest_and_events_nowhere(hosted, monkeypatch, cause):
    agent, _ = hosted.agent(RAIN, ANSWER, on_error="raise")
    if cause == "refused":
        hosted.synap.stream = "refuse"
    elif cause == "variable":
        monkeypatch.setenv("SYNAP_AUTO_LISTEN", "false")
    else:
        set_auto_listen(hosted.source, False)
    assert ask(agent, "Will it rain?") == "A little."
    assert hosted.stored(agent) == SAID
    assert (hosted.synap.events, len(hosted.synap.asked(WRITE))) == ([], 2)


def test_a_search_that_finds_something_has_its_result(hosted):
    hosted.tell("I am allergic to walnuts.")
    tools = create_synap_tools(hosted.source, "alice", recall_timeout=60)
    call = calling(("search_memory", {"query": "allergic"}))
    agent, _ = hosted.agent(call, chat={"tools": tools})
    agent.step("Look it up.")
    agent.memory.long_term.flush()
    [result] = [event for event in hosted.synap.events if event.event_type == "tool_result"]
    assert (result.tool_name, "walnuts" in result.tool_result_json) == ("search_memory", True)


def test_events_are_not_stored_on_the_engine(local):
    agent, _ = local.agent(RAIN, ANSWER)
    agent.step("Will it rain?")
    assert local.stored(agent) == SAID


def test_events_are_redacted(hosted):
    key = "sk-" + "Zx9" * 16

    def log_in(password: str, note: str) -> dict:
        """Log in."""
        return {"password": "hunter2hunter2", "note": note}

    call = calling(("log_in", {"password": "hunter2hunter2", "note": key}))
    agent, _ = hosted.agent(call, {**ANSWER, "reasoning_content": key}, chat={"tools": [log_in]})
    agent.step("Log in.")
    agent.memory.long_term.flush()
    assert len(hosted.synap.events) == 5
    assert not any(secret in str(hosted.synap.events) for secret in (key, "hunter2"))


@pytest.mark.parametrize("result", [None, "", b"\xff", {(1, 2): 3}, "x " * 60_000], ids=type)
def test_any_result_is_reported_and_changes_no_answer(hosted, result):
    def odd(text: str):
        """Return something odd."""
        return result

    call = calling(("odd", {"text": "é" * 70_000}))
    agent, _ = hosted.agent(call, chat={"tools": [odd], "summarize_threshold": None})
    assert ask(agent, "Go.") == "Noted."
    agent.memory.long_term.flush()
    assert [event.event_type for event in hosted.synap.events][1:3] == ["tool_call", "tool_result"]


@pytest.mark.expects_faults
def test_a_fault_in_reporting_never_raises(hosted, monkeypatch, logged_faults):
    monkeypatch.setattr("synap_camel_ai.records._result", lambda _: 1 / 0)
    agent, _ = hosted.agent(RAIN, ANSWER, on_error="raise")
    assert ask(agent, "Will it rain?") == "A little."
    assert hosted.stored(agent) == SAID
    assert {type(fault) for fault in logged_faults} == {ZeroDivisionError}
