"""`doctor`, `erase`, `reembed` and `vacuum`."""

import os
import sys
import threading
from types import SimpleNamespace

import pytest
from engine_helpers import open_memory, say
from llm_helpers import answering
from stand_ins.openai import OpenAIStandIn

from integrations_common import BackendUnavailable
from memwell.background.indexing import Indexing
from memwell.cli import main
from memwell.engine.backend import Engine


def use(monkeypatch, what, service):
    monkeypatch.setenv(f"MEMWELL_{what}_URL", service.url)
    monkeypatch.setenv(f"MEMWELL_{what}_MODEL", "stand-in")


def fail(*_):
    raise BackendUnavailable("It broke.")


def test_erase_names_the_tenant_that_was_left_out(cli):
    cli("remember", "My bike is teal.", "--user", "sam", "--tenant", "acme")
    assert "tenant 'acme'" in cli.error("erase", "--yes", "--user", "sam")
    assert cli.json("facts", "--user", "sam", "--tenant", "acme")
    cli("remember", "My bike is red.", "--user", "sam")
    assert "Not erased" in cli("erase", "--yes", "--user", "sam").stderr


@pytest.mark.expects_faults
def test_only_reembed_changes_a_users_embedder(cli, sqlite_url, monkeypatch, caplog):
    monkeypatch.setenv("MEMWELL_URL", sqlite_url)
    with OpenAIStandIn() as service:
        with monkeypatch.context() as application:
            use(application, "EMBEDDER", service)
            say(open_memory(sqlite_url, "default"), "I am allergic to walnuts.")
        for command in (["facts"], ["scenes"], ["recall", "walnuts"], ["flush"]):
            cli(*command)
        assert "memwell reembed" in caplog.text
        assert "openai:stand-in" in cli.json("doctor", status=1)["problems"][0]
        with monkeypatch.context() as application:
            use(application, "EMBEDDER", service)
            assert cli.json("doctor")["waiting_for_vectors"] == 0
    assert cli.json("reembed") == {"users": 1, "waiting": 0}
    assert cli.json("recall", "Any food intolerances?")
    assert cli.json("doctor")["problems"] == []


@pytest.mark.parametrize("what", ["embedder", "LLM"])
def test_doctor_tries_the_embedder_and_the_llm(cli, monkeypatch, what):
    with OpenAIStandIn(answering()) as service:
        use(monkeypatch, what.upper(), service)
        assert cli.json("doctor")["problems"] == []
        service.down = True
        assert f"The {what} failed" in cli.json("doctor", status=1)["problems"][0]


def test_doctor_reports_an_llm_that_is_too_weak(cli, llm):
    llm.answer = lambda _: '{"facts": [], "not_lasting": ["F0"]}'
    assert "too weak to check facts" in cli.json("doctor", status=1)["problems"][0]


@pytest.mark.expects_faults
@pytest.mark.parametrize(
    ("broken", "queue"), [((Indexing, "run"), "background"), ((Engine, "record"), "outbox")]
)
def test_doctor_finds_a_queue_that_is_stuck(cli, sqlite_url, monkeypatch, broken, queue):
    with monkeypatch.context() as patch:
        patch.setattr(*broken, fail)
        say(open_memory(sqlite_url, on_error="fallback"), "Hello", flush=False)
        [problem] = cli.json("doctor", "--backend", sqlite_url, status=1)["problems"]
    assert queue in problem
    assert "It broke." in problem
    assert cli.json("doctor", "--backend", sqlite_url)["problems"] == []


@pytest.mark.expects_faults
def test_a_flush_names_the_backend_s_failure_though_its_last_try_was_cut_short(
    sqlite_url, monkeypatch
):
    memory, released = open_memory(sqlite_url, on_error="fallback"), threading.Event()
    monkeypatch.setattr(Engine, "record", fail)
    say(memory, "Hello", flush=False)
    monkeypatch.setattr(Engine, "record", lambda *_: released.wait(60) and fail())
    try:
        with pytest.raises(BackendUnavailable, match="It broke"):
            memory.flush(0.2)
    finally:
        released.set()


def test_on_windows_too_a_variable_s_name_stays_as_typed(sqlite_url, monkeypatch):
    text = "I keep my notes in $PATH"
    monkeypatch.setattr("click.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["memwell", "remember", text, "-u", "u1", "-b", sqlite_url])
    main(standalone_mode=False)
    assert open_memory(sqlite_url).facts()[0].text == text


def test_vacuum_gives_back_the_space_of_what_was_erased(cli, sqlite_url):
    kept = say(open_memory(sqlite_url, "u2"), "Hello")
    memory = open_memory(sqlite_url)
    say(memory, "x" * 2_000_000, role="tool", flush=False)
    memory.erase()
    sizes = cli.json("vacuum", "--backend", sqlite_url)
    assert sizes["bytes_before"] - sizes["bytes_after"] > 2_000_000
    assert open_memory(sqlite_url, "u2").history("c1") == kept
