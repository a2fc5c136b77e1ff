"""A missing model, and an embedder in its place."""

import os
import shutil

import pytest
from engine_helpers import open_memory, run, say, texts
from stand_ins.openai import OpenAIStandIn

from integrations_common import ConfigurationError
from integrations_common._policy.shared_state import close_all
from memwell.embedder import Embedder

WALNUTS, PARAPHRASE = "I am allergic to walnuts.", "Any food intolerances?"


def test_with_no_network_and_no_model_recall_is_by_keyword(sqlite_url, tmp_path):
    code = f"""
        memory = Memory('u1', url, on_error='raise')
        memory.record([Turn('user', {WALNUTS!r})])
        memory.flush()
        print([len(memory.recall(query)) for query in ('walnuts', {PARAPHRASE!r}, 'walnuts')])
    """
    # Nothing listens on port 1 of this machine.
    offline = {"HF_HOME": str(tmp_path / "hub"), "HF_ENDPOINT": "http://127.0.0.1:1"}
    inherited = {k: v for k, v in os.environ.items() if "MODEL_DIR" not in k and "HF_" not in k}
    done = run(code, sqlite_url, env=inherited | offline)
    assert done.stdout == "[1, 0, 1]\n"
    [warning] = done.stderr.splitlines()
    assert "by keyword" in warning
    assert texts(open_memory(sqlite_url).recall(PARAPHRASE)) == [WALNUTS]


@pytest.mark.expects_faults
def test_work_is_made_up_when_the_model_arrives(url, tmp_path, monkeypatch, model_folder):
    monkeypatch.setenv("MEMWELL_MODEL_DIR", str(tmp_path / "model"))
    memory, careful = open_memory(url), open_memory(url, "u2", facts_only=True)
    for each in (memory, careful):
        say(each, WALNUTS)
        assert each.facts() == []
    assert memory.backend.status()["model"] == "missing"
    shutil.copytree(model_folder, tmp_path / "model")
    for each in (memory, careful):
        each.flush()
        assert texts(each.recall(PARAPHRASE)) == texts(each.facts()) == [WALNUTS]


def use_embedder(monkeypatch, service, model):
    close_all()
    monkeypatch.setenv("MEMWELL_EMBEDDER_URL", service.url)
    monkeypatch.setenv("MEMWELL_EMBEDDER_MODEL", model)
    monkeypatch.setenv("MEMWELL_EMBEDDER_API_KEY", "key-1")


def test_a_change_of_embedder_embeds_again(url, monkeypatch):
    notes = [f"Crate {number} holds bolts." for number in range(19)] + [WALNUTS]
    say(open_memory(url), *notes)
    for model, dimensions in (("a", 8), ("b", 16), ("c", 8)):
        with OpenAIStandIn(dimensions=dimensions) as service:
            use_embedder(monkeypatch, service, model)
            memory = open_memory(url)
            assert memory.backend.reembed(memory.scope)
            assert memory.recall("allergic to walnuts")[0].text == WALNUTS
            memory.flush()
            assert set(notes) <= {text for body in service.requests for text in body["input"]}
            assert set(service.keys) == {"Bearer key-1"}
    for name in ("URL", "MODEL", "API_KEY"):
        monkeypatch.delenv(f"MEMWELL_EMBEDDER_{name}")
    memory = open_memory(url)
    assert memory.backend.reembed(memory.scope)
    assert memory.recall(PARAPHRASE)[0].text == WALNUTS


@pytest.mark.expects_faults
def test_an_embedder_that_is_down_defers_only_its_own_work(url, monkeypatch):
    with OpenAIStandIn() as service:
        use_embedder(monkeypatch, service, "a")
        service.down = True
        memory = open_memory(url)
        say(memory, WALNUTS)
        assert texts(memory.recall("walnuts")) == texts(memory.facts()) == [WALNUTS]
        assert memory.backend.pending(memory.scope) == 1
        service.down = False
        memory.flush()
        assert memory.backend.pending(memory.scope) == 0


def test_half_a_setting_is_a_mistake(sqlite_url, monkeypatch):
    monkeypatch.setenv("MEMWELL_LLM_MODEL", "some-model")
    with pytest.raises(ConfigurationError, match="MEMWELL_LLM_URL"):
        open_memory(sqlite_url)


def test_the_public_embedder_puts_like_with_like():
    cat, kitten, tax = Embedder().embed(["a cat", "a kitten", "tax law \ud83c"])
    near, far = (sum(a * b for a, b in zip(cat, v, strict=True)) for v in (kitten, tax))
    assert near > 0.6 > 0.3 > far


def test_a_text_that_the_embedder_refuses_holds_up_no_other(sqlite_url, monkeypatch):
    with OpenAIStandIn() as service:
        embed = service.embeddings
        service.embeddings = lambda body: (400, {}) if "poison" in str(body) else embed(body)
        use_embedder(monkeypatch, service, "a")
        memory = open_memory(sqlite_url)
        say(memory, "Some poison.", WALNUTS)
        assert memory.backend.waiting() == []
        assert [WALNUTS] in [body["input"] for body in service.requests]


def test_facts_that_wait_for_the_model_hide_no_ordinary_turn(sqlite_url, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMWELL_MODEL_DIR", str(tmp_path))
    say(open_memory(sqlite_url, facts_only=True), WALNUTS)
    memory = open_memory(sqlite_url)
    assert say(memory, "Hello") == memory.history("c1")
