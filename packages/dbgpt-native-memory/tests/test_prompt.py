import asyncio
import logging
import math
import sys
from pathlib import Path

import pytest
from dbgpt.agent import AgentContext, HybridMemory, ShortTermMemory
from dbgpt.agent.core.context import ContextBudgetConfig
from dbgpt.agent.core.memory.gpts import DefaultGptsPlansMemory
from dbgpt.agent.expand.react_agent import _REACT_SYSTEM_TEMPLATE
from dbgpt.agent.resource import tool
from dbgpt.core import PromptTemplate
from scripted import Words, answer, call, echoes, filler, table, todos

from dbgpt_native_memory.settings import Settings
from integrations_common import ConfigurationError

LEGACY = "The long workflow essay. {{ action_space_names }} {{ task_progress }}"
EXAMPLE = Path(__file__).parents[1] / ".env.example"


@pytest.mark.parametrize("memory", [1, 0])
@pytest.mark.parametrize("prompt", [1, 0])
def test_the_two_flags_are_independent(turn, root, monkeypatch, caplog, memory, prompt):
    monkeypatch.setenv("KAMIDSO_USE_NATIVE_DBGPT_MEMORY", str(memory))
    monkeypatch.setenv("KAMIDSO_USE_NATIVE_DBGPT_PROMPT", str(prompt))
    monkeypatch.setenv("KAMIDSO_DEVELOPER_MODE", "1")
    caplog.set_level(logging.INFO, "dbgpt_native_memory")
    script = todos(weigh_pallets="pending"), *filler(6), answer()
    agent, llm = turn("Weigh them.", *script, env_prefix="KAMIDSO_", legacy_prompt=LEGACY)
    system = llm.seen[-1][0]
    assert system.startswith("You are a ReActToolMaster, named Kamidso.") == bool(prompt)
    assert system.startswith("The long workflow essay. echo, todowrite, terminate") != bool(prompt)
    assert f"[prompt] native={bool(prompt)} " in caplog.text
    assert "Step 7: Action=echo" in system
    assert sum(text.startswith("Observation") for text in llm.seen[-1]) == (7 if memory else 5)
    assert isinstance(agent.memory.memory, HybridMemory if memory else ShortTermMemory)
    assert isinstance(agent.memory.plans_memory, DefaultGptsPlansMemory) != bool(memory)
    assert table(root, "SELECT count(*) FROM gpts_plans", "kamidso") == [(memory,)]
    assert (root / "vectors").exists() == ("[memory]" in caplog.text) == bool(memory)
    # With both off, the question has left the window by the last round, and the line says so.
    assert f"question_present={bool(memory or prompt)}" in caplog.messages[-1]


def test_rolling_back_and_forward_needs_no_migration(turn, monkeypatch):
    turn("First.", *echoes("walrus"), answer(), name="Atlas")
    with monkeypatch.context() as rollback:
        rollback.setenv("MEMWELL_USE_NATIVE_DBGPT_MEMORY", "0")
        rollback.setenv("MEMWELL_USE_NATIVE_DBGPT_PROMPT", "0")
        _, llm = turn("Second.", *echoes("heron"), answer(), name="Atlas")
    assert "Observation: walrus" in llm.prompts[0]
    assert "# ACTION SPACE Simple Description #" in llm.prompts[0], "DB-GPT's stock prompt"
    assert "Observation: heron" in turn("Third.", answer(), name="Atlas")[1].prompts[0]


def test_a_legacy_template_gets_the_question(turn, monkeypatch):
    monkeypatch.setenv("MEMWELL_USE_NATIVE_DBGPT_PROMPT", "0")
    legacy = PromptTemplate(template="Solve: {question}", input_variables=["question"])
    assert turn("Why?", answer(), legacy_prompt=legacy)[1].seen[0][0] == "Solve: Why?"


def test_the_native_prompt_has_identity_language_tools_and_instructions(turn):
    agent, llm = turn("Why?", answer(), name="Atlas", instructions="Always use ANSI SQL.")
    assert agent.profile.system_prompt_template == _REACT_SYSTEM_TEMPLATE
    for part in ("named Atlas", "same language", "echo: Call this", "Always use ANSI SQL.", "Why?"):
        assert part in llm.seen[0][0]


def test_outside_text_is_never_read_as_a_template(turn):
    name, guide, question = "A {{ 6*7 }}", "Use {% raw %} and {x}.", "What is {{ 7*7 }} {% if"
    _, llm = turn(question, *echoes("{{ 8*8 }}"), answer(), name=name, instructions=guide)
    for text in (name, guide, question, "{{ 8*8 }}"):
        assert text in llm.seen[1][0]


def test_the_prompt_line_is_for_development_only(turn, caplog, capsys):
    caplog.set_level(logging.INFO)
    turn("Why walrus?", *echoes("heron"), answer(), instructions="otter")
    assert "[memory]" in caplog.text
    assert not [word for word in ("[prompt]", "walrus", "heron", "otter") if word in caplog.text]
    assert capsys.readouterr().out == ""


def test_context_management_is_on_and_needs_no_tiktoken(build, monkeypatch):
    monkeypatch.setitem(sys.modules, "tiktoken", None)
    agent, _ = build(answer("Fine."))
    assert asyncio.run(agent.ask("Why?")) == "Fine."
    assert agent.agent_context.enable_context_management
    assert agent._context_manager.tracker.token_history[0] > 300


@tool(description="Read a page.")
def page(number: int) -> str:
    return "word " * 300 + f"end of page {number}"


def pages(count):
    return [*(call("page", number=n) for n in range(count)), answer()]


def test_a_full_context_is_summarised_by_the_agents_model(turn, caplog):
    context = AgentContext("c1", max_context_tokens=8000)
    _, llm = turn("Read.", *pages(5), conversation=context, tools=[page], embeddings=Words())
    assert set(llm.summarised) == {"scripted"}
    assert "The gist of the early steps." in llm.prompts[-1]
    assert "AttributeError" not in caplog.text


def test_a_servers_own_budget_is_mended_too_and_spares_the_newest_observation(build):
    agent, llm = build(*pages(18), tools=[page], embeddings=Words())
    agent.init_context_management(config=ContextBudgetConfig(8000), model_name="small")
    asyncio.run(agent.ask("Read."))
    assert set(llm.summarised) == {"small"}
    assert "end of page 17" in llm.seen[-1][-1]


def test_past_the_budget_a_summary_serves_five_rounds(build):
    agent, llm = build(*pages(18), tools=[page], embeddings=Words())
    agent.init_context_management(config=ContextBudgetConfig(8000))
    asyncio.run(agent.ask("Read."))
    summarised = [prompt for prompt in llm.prompts if "The gist of the early steps." in prompt]
    assert len(summarised) >= 14
    assert len(llm.summarised) == math.ceil(len(summarised) / 5)
    # Each new summary is made from the one before it, and no step is left out of them all.
    assert all("The gist of the early steps." in asked for asked in llm.to_summarise[1:])
    read = "".join([*llm.to_summarise, *llm.seen[-1][1:]])
    assert [n for n in range(18) if f'{{"number": {n}}}' not in read] == []


def test_the_example_env_file_states_the_defaults():
    defaults = Settings.load("MEMWELL_", None)
    assert (defaults.native_memory, defaults.native_prompt) == (True, True)
    Path(".env").write_text(EXAMPLE.read_text())
    assert Settings.load("MEMWELL_", None) == defaults
    Path(".env").write_text(EXAMPLE.read_text().replace("=1", "=0"))
    rolled_back = Settings.load("MEMWELL_", None)
    assert (rolled_back.native_memory, rolled_back.native_prompt) == (False, False)


def test_an_env_file_works_as_people_save_it(turn, tmp_path):
    lines = (
        '\ufeffACME_DATA_ROOT="my data?" \r\nexport ACME_USE_NATIVE_DBGPT_PROMPT = Off\r\nA=b\r\n'
    )
    Path(".env").write_text(lines)
    _, llm = turn("Why?", answer(), env_prefix="ACME_", legacy_prompt="Old.", user_id="ana")
    assert llm.seen[0][0] == "Old."
    assert (tmp_path / "my data?/meta/acme-engine.db").is_file()
    Path(".env").write_text(lines, encoding="utf-16")
    with pytest.raises(ConfigurationError, match="UTF-8"):
        Settings.load("ACME_", None)


def test_the_data_root_is_the_argument_then_each_variable_then_data(monkeypatch, tmp_path):
    assert Settings.load("KAMIDSO_", None).root == tmp_path / "data"
    monkeypatch.setenv("KAMIDSO_STORAGE_PATH", "storage\r")
    assert Settings.load("KAMIDSO_", None).root == tmp_path / "storage"
    monkeypatch.setenv("KAMIDSO_DATA_ROOT", "root")
    assert Settings.load("KAMIDSO_", None).root == tmp_path / "root"
    assert Settings.load("KAMIDSO_", "given").root == tmp_path / "given"


def test_a_misspelt_flag_is_named(build, monkeypatch):
    monkeypatch.setenv("MEMWELL_USE_NATIVE_DBGPT_MEMORY", "of")
    with pytest.raises(ConfigurationError, match="MEMWELL_USE_NATIVE_DBGPT_MEMORY is 1 or 0"):
        build()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"conversation": " "}, "blank"),
        ({"conversation": None}, "must be a string"),
        ({"conversation": "x" * 250}, "at most 249"),
        ({"conversation": "a\n[memory] forged"}, "printable"),
        ({"conversation": "c1#todos"}, "#todos"),
        ({"user_id": ""}, "user_id is blank"),
        ({"backend": "sqlite:///m.db"}, "pass user_id"),
        ({"shared": ["handbook"]}, "pass user_id"),
        ({"tools": [len]}, "marked with @tool"),
        ({"on_error": "ignore"}, "on_error"),
        ({"userid": "ana"}, "no option 'userid'"),
        ({"env_prefix": "../"}, "env_prefix"),
        ({"agent": object()}, "NativeReActAgent"),
        ({"data_root": __file__}, "writable folder"),
    ],
)
def test_a_mistake_in_the_set_up_is_named(build, options, message):
    with pytest.raises(ConfigurationError, match=message):
        build(**options)


def test_a_corrupt_database_is_named(build, root):
    (root / "meta").mkdir(parents=True)
    (root / "meta/memwell-engine.db").write_text("Not a database. " * 20)
    with pytest.raises(ConfigurationError, match=r"memwell-engine\.db: file is not a database"):
        build()
