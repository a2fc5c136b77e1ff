"""A backend works in one process, with an empty home and no ready model; this one takes over."""

import json
import os
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import before_restart
import pytest
from before_restart import BY_BRANCH, BY_PRODUCT, EARLY
from scripted import KEY, PASSWORD, answer, call, echoes, files_with, sql_tool, table

from dbgpt_native_memory import Todo


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    home, work, outside = (tmp_path_factory.mktemp(name) for name in ("home", "work", "outside"))
    moved = ("MEMWELL_", "XDG_", "DBGPT", "HF_HOME", "HF_HUB_CACHE")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(moved)}
    environment.update(
        HOME=str(home), KAMIDSO_DATA_ROOT=str(outside / "data"), KAMIDSO_ENV="development"
    )
    command = [sys.executable, before_restart.__file__, outside / "company.db"]
    done = subprocess.run(command, cwd=work, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(
        home=home, work=work, root=outside / "data", log=done.stderr, stdout=done.stdout
    )


@pytest.fixture
def resumed(first, root, turn):
    """Each test goes on from a copy, which also shows that a data root can be moved."""
    shutil.copytree(first.root, root, ignore=shutil.ignore_patterns("models"))
    return lambda conversation, *script, **options: turn(
        *script, conversation=conversation, env_prefix="KAMIDSO_", user_id="ana", **options
    )


def rounds(first, conversation):
    lines = re.findall(rf"^\[prompt\] (.* conversation_id={conversation} .*)$", first.log, re.M)
    return [dict(pair.split("=") for pair in line.split()) for line in lines]


def test_the_question_is_present_each_round(first):
    logged = rounds(first, "sales_1") + rounds(first, "audit")
    assert [line["question_present"] for line in logged] == ["True"] * 36


def test_task_progress_is_present_after_the_first_completed_step(first):
    logged = rounds(first, "sales_1")[:4]
    assert [line["task_progress_present"] for line in logged] == ["False", "True", "True", "True"]


def test_a_follow_up_on_that_branch_sees_the_earlier_result(first):
    system = json.loads(first.stdout.splitlines()[-1])[0].partition("Question: ")[0]
    assert f'{BY_BRANCH} => columns ["branch", "total"], 3 of 3 rows [["Zamora", 175]' in system


def test_terminate_leaves_open_todos_open_and_a_restart_brings_them_back(resumed):
    agent, llm = resumed("sales_1", "Carry on.", answer())
    assert agent.todos == [
        Todo("rank branches", "completed"),
        Todo("explain the gap", "in_progress"),
        Todo("write report", "pending"),
    ]
    assert "[pending, medium] write report" in llm.seen[0][0]


def test_a_restart_resumes_the_investigation(resumed):
    agent, llm = resumed("sales_1", "And how many kettles did that branch sell?", answer())
    assert [result.sql for result in agent.query_results] == [BY_BRANCH, BY_PRODUCT]
    assert agent.query_results[1].rows == [["kettles", 130], ["lamps", 45]]
    assert "Step 2: Action=sql_query" in llm.seen[0][0]
    assert "Zamora sold least." in llm.prompts[0]


def test_task_progress_survives_a_crash_in_mid_run(resumed):
    _, llm = resumed("crash", "Go on.", *echoes("9 toasters"), answer())
    assert re.findall(r"✅ Step (\d)", llm.seen[0][0]) == ["1", "2"]
    assert re.findall(r"✅ Step (\d)", llm.seen[1][0]) == ["1", "2", "3"]
    assert "Question: Count the stock." in llm.seen[0]


def test_hr_receives_nothing_of_sales_whatever_its_id(resumed, tmp_path):
    script = [call("sql_query", sql="SELECT name, leave_days FROM staff"), answer("Ottoline.")]
    tools = [sql_tool(tmp_path / "company.db")]
    for hr in ("hr", "sales", "sales_10", "sales_2", "Sales_1", "sales%", "s_les_1", "%", "_"):
        question = "Who in that branch has most leave?"
        agent, llm = resumed(hr, question, *script, tools=tools)
        assert "Ottoline" not in llm.prompts[0]
        assert "Ottoline" in llm.prompts[1]
        assert not re.search("Zamora|sold least|sells worst|write report", "".join(llm.prompts))
        assert (agent.todos, len(agent.query_results)) == ([], 1)
        assert "colour-blind" in llm.prompts[0]
    _, llm = resumed("sales_1", "Who has most leave?", answer())
    assert "Ottoline" not in llm.prompts[0]


def test_an_early_observation_of_thirty_steps_is_recalled_after_a_restart(resumed):
    _, unrelated = resumed("audit", "How heavy was pallet 3?", answer())
    assert f"Observation: {EARLY}" not in unrelated.prompts[0]
    _, llm = resumed("audit", "Where did we lose fish to faulty refrigeration?", answer())
    assert f"Observation: {EARLY}" in llm.prompts[0]


def test_a_planted_key_and_password_are_in_no_file_and_no_log(first):
    assert files_with(first.root, "Ottoline")
    for secret in (KEY, PASSWORD, "marzipan"):
        assert not files_with(first.root, secret)
        assert secret not in first.log + first.stdout


def test_no_prompt_or_payload_is_logged(first):
    assert not re.search("Ottoline|sold least|RESPONSE FORMAT|CTX-DEBUG", first.log)


def test_nothing_is_written_to_the_home_or_working_directory(first):
    assert [*first.home.rglob("*"), *first.work.rglob("*")] == []


def test_each_file_is_in_its_place_under_the_data_root(first):
    assert (first.root / "vectors/chromadb/chroma.sqlite3").is_file()
    assert (first.root / "runtime/op_snapshots/sales_1/step_002_sql_query.json").is_file()
    assert (first.root / "meta/memwell.db").is_file()
    assert list(first.root.glob("models/**/*.onnx"))
    tables = table(first.root, "SELECT name FROM sqlite_master WHERE type = 'table'", "kamidso")
    assert sorted(tables) == [("gpts_messages",), ("gpts_plans",)]


def test_the_memory_lines_are_logged(first):
    lines = [line for line in first.log.splitlines() if line.startswith("[memory]")][:8]
    assert re.fullmatch(r"\[memory\] vector store=agent_memory_long_term_\w+", lines.pop(6))
    assert lines == [
        "[memory] native DB-GPT memory enabled",
        "[memory] conversation_id=sales_1",
        "[memory] gpts message memory=MetaDbGptsMessageMemory",
        "[memory] plans memory=MetaDbGptsPlansMemory",
        "[memory] hybrid memory enabled",
        "[memory] long-term memory enabled",
        f"[memory] vector persist_dir={first.root}/vectors/chromadb",
    ]


def test_the_prompt_line_is_logged(first):
    assert (
        "[prompt] native=True question_present=True task_progress_present=False "
        "recent_memories_count=0 observation_present=False conversation_id=sales_1 round=1"
    ) in first.log.splitlines()
    second = rounds(first, "sales_1")[1]
    assert (second["recent_memories_count"], second["observation_present"]) == ("1", "True")
