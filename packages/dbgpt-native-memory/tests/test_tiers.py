import asyncio
import logging
import threading
from pathlib import Path

import pytest
from dbgpt.agent import EnhancedShortTermMemory, HybridMemory, LongTermMemory, ShortTermMemory
from dbgpt.agent.resource import tool
from dbgpt_serve.agent.agents.db_gpts_memory import MetaDbGptsMessageMemory, MetaDbGptsPlansMemory
from scripted import Words, answer, call, echoes, filler, table

from dbgpt_native_memory import tiers, vectors

FREEZER, ASKED = "The Oban freezer spoiled the salmon.", "Which freezer spoiled salmon?"
RECALLED = f"Observation: {FREEZER}"
DISABLED = "Native DB-GPT LongTermMemory disabled: embedding model not configured."


def stored(agent):
    return agent.memory.memory._long_term_memory._vectors.steps()


@pytest.fixture
def buried(turn):
    """A conversation whose first step has left short-term memory."""
    return lambda **options: turn("Audit.", *echoes(FREEZER), *filler(10), answer(), **options)


def test_the_tiers_are_dbgpts_classes_and_are_still_ours_after_build(build):
    agent, _ = build()
    memory = agent.memory.memory
    assert isinstance(memory, tiers.Hybrid) and isinstance(memory, HybridMemory)
    assert isinstance(memory._short_term_memory, EnhancedShortTermMemory)
    assert isinstance(memory._long_term_memory, LongTermMemory)
    assert isinstance(agent.memory.message_memory, MetaDbGptsMessageMemory)
    assert isinstance(agent.memory.plans_memory, MetaDbGptsPlansMemory)


def test_long_term_memory_keeps_every_step_with_no_model_configured(buried):
    agent, _ = buried()
    assert len(stored(agent)) == 12


def test_every_stored_step_can_be_retrieved(turn):
    facts = {"fish": FREEZER, "lorry": "The truck has a flat tyre.", "wages": "Pay rose by 3%."}
    agent, _ = turn("Audit.", *echoes(*facts.values()), answer())
    for query, fact in facts.items():
        found = asyncio.run(agent.memory.memory._long_term_memory.read(query))
        assert any(fact in step.raw_observation for step in found)


def test_a_recalled_step_stays_in_the_prompt_after_the_first_round(buried, turn):
    agent, _ = buried()
    window = agent.memory.memory._short_term_memory.short_term_memories
    assert not [step for step in window if FREEZER in step.raw_observation]
    _, llm = turn(ASKED, *filler(2), answer())
    assert [prompt.count(RECALLED) for prompt in llm.prompts] == [1, 1, 1]


def test_the_latest_observation_recalls_an_old_step(buried, turn):
    buried(embeddings=Words())
    _, llm = turn("Go on.", *echoes("Oban freezer salmon"), answer(), embeddings=Words())
    assert [RECALLED in prompt for prompt in llm.prompts] == [False, True]


def test_the_newest_of_near_identical_observations_always_comes_last(turn):
    texts = [f"The stock count of the north depot is {n}." for n in range(14)]
    _, llm = turn("Count.", *echoes(*texts), answer())
    assert [seen[-1].splitlines()[0] for seen in llm.seen[1:]] == [
        f"Observation: {text}" for text in texts
    ]


def test_the_end_of_a_long_observation_is_recalled_in_brief(turn):
    @tool(description="Read the log.")
    def log() -> str:
        return "GET /health 200\n" * 3000 + f"{FREEZER} " * 12

    turn("Read.", call("log"), answer(), tools=[log], embeddings=Words())
    turn("Weigh.", *filler(10), answer(), embeddings=Words())
    _, llm = turn(ASKED, answer(), embeddings=Words())
    (recalled,) = [text for text in llm.seen[0] if FREEZER in text]
    assert len(recalled) < 2500


def test_an_observation_names_its_snapshot_also_in_a_new_agent(turn):
    turn("Audit.", *echoes(FREEZER), answer())
    _, llm = turn("And?", answer())
    path = llm.prompts[0].partition("[Full detail available at: ")[2].partition("]")[0]
    assert FREEZER in Path(path).read_text()


def test_clear_empties_both_tiers(turn):
    agent, _ = turn("Audit.", *echoes(FREEZER), answer())
    assert len(asyncio.run(agent.memory.clear())) == 2
    assert (asyncio.run(agent.memory.read(ASKED)), stored(agent)) == ([], set())


@pytest.mark.expects_faults
def test_an_embedder_outage_fails_no_reply_and_loses_no_step(build, turn, caplog):
    words = Words()
    agent, llm = build(*echoes(FREEZER), *filler(10), answer("Fine."), embeddings=words)
    words.error = ConnectionError("The embedder is down.")
    assert asyncio.run(agent.ask("Audit.")) == "Fine."
    assert RECALLED in llm.prompts[1]
    assert caplog.text.count("The embedder is down.") == 1
    _, llm = turn(ASKED, answer(), embeddings=Words())
    assert RECALLED in llm.prompts[0]


@pytest.mark.expects_faults
def test_an_embedder_that_hangs_is_soon_left_alone(build, monkeypatch):
    words, released, calls = Words(), threading.Event(), []
    agent, _ = build(*filler(5), answer("Fine."), embeddings=words)
    monkeypatch.setattr(vectors, "DEADLINE_SECONDS", 0.2)
    words.embed_documents = lambda texts: (calls.append(texts), released.wait(60))
    assert asyncio.run(agent.ask("Audit.")) == "Fine."
    assert len(calls) <= 2
    assert type(build(embeddings=words)[0].memory.memory) is ShortTermMemory
    released.set()


def test_a_new_agent_embeds_no_step_again(turn, build):
    turn("Audit.", *filler(3), answer(), embeddings=Words())
    words = Words()
    build(embeddings=words)
    assert not [text for text in words.texts if "Pallet" in text]


@pytest.mark.parametrize("other", [Words(size=128), Words(salt="x")], ids=["size", "same size"])
def test_a_change_of_embedder_embeds_the_steps_again(buried, turn, other):
    buried(embeddings=Words())
    _, llm = turn(ASKED, answer(), embeddings=other)
    assert RECALLED in llm.prompts[0]


@pytest.mark.expects_faults
@pytest.mark.parametrize("cause", ["model", "embedder", "store"])
def test_the_fallback_without_vectors_is_loud_and_keeps_messages(
    turn, root, caplog, monkeypatch, tmp_path, cause
):
    words = Words() if cause == "embedder" else None
    if words:
        words.error = ConnectionError("No route.")
    elif cause == "model":
        monkeypatch.setenv("MEMWELL_MODEL_DIR", str(tmp_path / "missing"))
    else:
        root.mkdir()
        (root / "vectors").touch()
    caplog.set_level(logging.INFO, "dbgpt_native_memory")
    turn("Audit.", *echoes(FREEZER), answer(), embeddings=words)
    assert ("dbgpt_native_memory", logging.WARNING, DISABLED) in caplog.record_tuples
    assert "did not start" in caplog.text
    assert "long-term memory enabled" not in caplog.text
    agent, llm = turn("And?", answer(), embeddings=words)
    assert type(agent.memory.memory) is ShortTermMemory
    assert RECALLED in llm.prompts[0]
    assert table(root, "SELECT count(action_report) FROM gpts_messages") == [(3,)]
