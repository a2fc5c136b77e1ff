"""Whatever the service does, the node answers, and no write is lost."""

import re
import time

import pytest
from runtime.node.agent.memory.memory_base import MemoryContentSnapshot
from stand_ins.memorysync import KEY, Answer
from workflows import FACT, NEW_PROCESS, OPEN, QUESTION, agent, build, run

from integrations_common.testing.fixtures import eventually

pytestmark = pytest.mark.expects_faults


@pytest.mark.parametrize("route", ["projects", "query"])
@pytest.mark.parametrize("fault", ["hang", "drip"])
def test_the_default_budget_holds_by_the_wall_clock(hosted, service, caplog, route, fault):
    del hosted["recall_timeout"]
    service.keep("alice", FACT)
    service.faults[route] = fault
    store, start = build(hosted), time.monotonic()
    assert store.retrieve("", MemoryContentSnapshot(QUESTION), 3, -1) == []
    assert 1.1 < time.monotonic() - start < 2  # the rest is room for a busy machine
    assert "DeadlineExceeded" in caplog.text


@pytest.mark.parametrize(
    "answer",
    [
        Answer(503),
        Answer(401, {"detail": f"Invalid API key {KEY}"}),
        Answer(200, b"<html>"),
        Answer(200, []),
    ],
)
def test_a_failed_recall_logs_its_status_and_never_the_key(hosted, service, caplog, answer):
    service.faults["query"] = answer
    done = run(hosted, QUESTION)
    assert (done.answer, OPEN in done.prompts[0]) == ("Noted.", False)
    assert re.search(f"HTTP ({answer.status}|2xx)", caplog.text)
    assert "Recall from MemorySync" in caplog.text
    assert KEY not in caplog.text


def test_a_write_does_not_hold_up_the_node(hosted, service, logged_faults):
    service.faults["add_turn"] = "hang"
    assert run(hosted, FACT).answer == "Noted."
    eventually(lambda: service.sent("add_turn"))
    assert not logged_faults, "the run outlasted the write's timeout"


@pytest.mark.parametrize("fault", [Answer(503), Answer(429), Answer(307), "drop"])
def test_a_failed_write_is_logged_and_arrives_later_once(hosted, service, memory, caplog, fault):
    service.faults["add_turn"] = fault
    assert run(hosted, FACT).answer == "Noted."
    eventually(lambda: "stay queued" in caplog.text)
    service.faults.clear()
    memory.flush()
    assert service.texts("alice") == [FACT]


def test_a_write_outlives_its_process(hosted, service):
    service.faults["add_turn"] = Answer(503)
    run(hosted, FACT, python=NEW_PROCESS)
    assert service.rows == []
    service.faults.clear()
    assert FACT in run(hosted, QUESTION, [agent(write=False)]).prompts[0]
    assert service.texts("alice") == [FACT]


def test_a_plan_over_its_limit_breaks_no_run(hosted, service, memory, caplog):
    service.keep("alice", FACT)
    service.over_limit = True
    done = run(hosted, f"I keep bees. {QUESTION}")
    memory.flush()
    assert (done.answer, OPEN in done.prompts[0]) == ("Noted.", False)
    assert service.texts("alice") == [FACT]
    assert "over its plan's monthly limit" in caplog.text


def test_an_evaluation_keys_429_is_surfaced(hosted, service, memory, caplog):
    service.plan, service.over_limit = "evaluation", True
    assert run(hosted, FACT).answer == "Noted."
    memory.flush()
    warnings = [each.getMessage() for each in caplog.records if each.levelname == "WARNING"]
    assert sum("HTTP 429. Monthly limit reached." in line for line in warnings) == 2
    service.over_limit = False
    run(hosted, FACT)
    memory.flush()
    assert service.texts("alice") == [FACT]


def test_a_fault_in_the_store_itself_replaces_no_answer(local, monkeypatch, logged_faults):
    monkeypatch.setattr("chatdev_memorysync.store.sections", None)
    assert run(local, FACT).answer == "Noted."
    assert [type(fault) for fault in logged_faults] == [TypeError, TypeError]
