"""The README's recipe in the real `dbgpt-app` server, over HTTP. Only the model is a stand-in."""

import ast
import re
import sqlite3
from contextlib import closing

import pytest
from app_server import Model, Server, patched_source
from scripted import KEY, answer, call, files_with, sql_tool, todos
from stand_ins.memorysync import MemorySyncStandIn

from dbgpt_native_memory import user_memory
from integrations_common import Memory
from integrations_common.testing.fixtures import eventually

pytestmark = [pytest.mark.server, pytest.mark.timeout(1200)]

BY_BRANCH = call("sql_query", sql="SELECT branch, sum(amount) FROM sales GROUP BY 1 ORDER BY 2")
HR = "Our employee Ottoline is on sick leave for depression."
ALLERGY = "I am allergic to walnuts."


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return patched_source(tmp_path_factory.mktemp("source"))


@pytest.fixture(scope="module")
def server(tmp_path_factory, source, ready_model):
    folder = tmp_path_factory.mktemp("server")
    with Model() as model, Server(folder, source, model).running() as server:
        sql_tool(folder / "company.db")
        added = {"db_type": "sqlite", "db_name": "company", "file_path": str(folder / "company.db")}
        assert server.client.post("/v1/chat/db/add", json=added).json()["success"]
        yield server


def facts(server, user):
    memory = user_memory(user, data_root=server.folder / "data")
    memory.flush(120)
    return [fact.text for fact in memory.facts()]


def rows(server, conversation):
    with closing(sqlite3.connect(server.folder / "pilot/meta_data/dbgpt.db")) as database:
        query = "SELECT content FROM gpts_messages WHERE conv_id = ?"
        return [content for (content,) in database.execute(query, [conversation])]


def test_the_agent_has_the_servers_tools_schema_and_skills_and_runs_a_query(server):
    script = todos(rank="completed", report="pending"), BY_BRANCH, answer("Zamora sold least.")
    events = server.ask("sales", "Which branch sold least?", *script, database_name="company")
    first, *_, last = server.model.prompts
    stock = ast.literal_eval(re.findall(r"ToolPack resources: (.*)", server.output.read_text())[-1])
    assert len(stock) > 15
    for prompt in (first, last):
        assert re.search(r"should be one of \[(.*?)\]", prompt)[1].split(", ") == stock
        assert "leave_days" in prompt, "the schema"
        skills = server.client.get("/v1/skills/list").json()["data"]
        assert skills and all(f"- {skill['name']}: " in prompt for skill in skills)
    assert '"Zamora", "175"' in last
    assert "Zamora sold least." in [e.get("content") for e in events if e["type"] == "final"]
    plans = [event["tasks"] for event in events if event["type"] == "plan.update"]
    assert [[task["status"] for task in plan] for plan in plans] == [["completed", "pending"]]
    history = server.client.get("/v1/chat/dialogue/messages/history", params={"con_uid": "sales"})
    assert '{"content": "report", "status": "pending"' in history.json()["data"][-1]["context"]

    server.ask("sales", "What sells worst in that branch?", database_name="company")
    assert '"Zamora", "175"' in server.model.prompts[0]


def test_hr_matter_stays_in_its_conversation_and_the_persona_crosses(server):
    server.ask("hr", f"{ALLERGY} {HR}", user="bea")
    assert ALLERGY in facts(server, "bea")
    for question in ("Which branch sold least?", "Is any employee on sick leave?"):
        server.ask("bea-sales", question, user="bea")
        assert ALLERGY in server.model.prompts[0]
        assert "Ottoline" not in server.model.prompts[0]


def test_visitors_share_nothing(server):
    server.ask("visit-1", ALLERGY, user=None)
    assert facts(server, "001") == []
    server.ask("visit-2", "What am I allergic to?", user=None)
    assert "walnuts" not in server.model.prompts[0]
    server.ask("visit-1", "What am I allergic to?", user=None)
    assert "walnuts" in server.model.prompts[0]


def test_no_log_or_trace_holds_the_prompt(server):
    server.ask("logs", f"Count the quokkas with {KEY}.", BY_BRANCH, database_name="company")
    assert "quokkas" in server.model.prompts[1]
    (trace,) = server.folder.rglob("*tracer.jsonl")
    eventually(lambda: trace.read_text().count('"conv_uid": "logs"') > 4)
    logs = [trace, *server.folder.rglob("*.log")]
    for text in ("quokkas", KEY, "RESPONSE FORMAT"):
        assert [file.name for file in logs if text in file.read_text()] == []


def test_a_cancelled_runs_steps_are_ticked_only_until_a_new_question(server):
    server.ask("stop", "Rank the branches.", BY_BRANCH, None, database_name="company")
    server.ask("stop", "Rank the branches.", None, database_name="company")
    assert "✅ Step 1: Action=sql_query" in server.model.prompts[0]
    server.ask("stop", "What is the total?", database_name="company")
    assert "Step 1: Action=sql_query" in server.model.prompts[0]
    assert "✅" not in server.model.prompts[0]
    assert "MUST NOT repeat" not in server.model.prompts[0]


def test_a_question_that_is_stopped_before_its_first_step_is_kept(server):
    server.ask("early", "Compare Lugo with Aveiro.", None)
    assert rows(server, "early") == ["Compare Lugo with Aveiro."]
    server.ask("early", "Only for lamps, please.")
    assert "Question: Compare Lugo with Aveiro." in server.model.prompts[0]


def test_past_the_budget_few_rounds_make_a_summary(server):
    wide = [call("sql_query", sql=f"SELECT {n}, hex(zeroblob(2000))") for n in range(14)]
    server.ask("long", "Read it all.", *wide, answer(), database_name="company")
    summarised = ["The gist of the early steps." in prompt for prompt in server.model.prompts]
    assert sum(summarised) >= 9
    assert 1 <= server.model.summaries <= 3


@pytest.mark.parametrize("route", ["delete", "clear"])
def test_deleting_a_chat_erases_its_memory(server, route):
    query = call("sql_query", sql=f"SELECT 'axolotl-{route}'")
    server.ask(route, "Look it up.", query, database_name="company")
    assert files_with(server.folder / "data", f"axolotl-{route}")
    server.client.post(f"/v1/chat/dialogue/{route}", params={"con_uid": route}).raise_for_status()
    assert rows(server, route) == []
    assert not files_with(server.folder / "data", f"axolotl-{route}")


def test_a_restart_resumes_and_sends_nothing_that_waited_before_an_erase(
    tmp_path, source, private_home
):
    with Model() as model, MemorySyncStandIn() as service:
        server = Server(tmp_path, source, model)
        variables = {"MEMWELL_URL": service.url, "MEMWELL_HOME": private_home}
        with server.running(**variables, MEMWELL_MODEL_DIR=None):
            for user in ("ana", "bob"):
                server.ask(f"{user}-1", ALLERGY, user=user)
        assert service.rows == []
        Memory("ana", service.url).erase()
        with server.running(**variables):
            for user in ("ana", "bob"):
                server.ask(f"{user}-2", "I live in Porto.", user=user)
                user_memory(user, service.url, data_root=tmp_path / "data").flush(120)
            server.ask("bob-1", "What did I just say?", user="bob")
        assert f"Question: {ALLERGY}" in model.prompts[0]
        assert service.texts("ana") == ["I live in Porto."]
        assert service.texts("bob") == [ALLERGY, "I live in Porto."]
