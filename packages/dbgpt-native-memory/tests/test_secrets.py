import asyncio
import json
from importlib.util import find_spec

import pytest
from dbgpt.agent import UserProxyAgent
from dbgpt.agent.core.memory.gpts import GptsPlan
from dbgpt.agent.resource import tool
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import KEY, PASSWORD, Words, answer, call, echo, echoes, files_with, sql_tool, table

from dbgpt_native_memory.scrub import Scrubber
from dbgpt_native_memory.tables import Table


def leaks(root, *secrets):
    return [path for secret in secrets or (KEY, PASSWORD) for path in files_with(root, secret)]


def test_secrets_reach_no_message_todo_snapshot_or_embedder(build, root):
    given_to_tool = []

    @tool(description="Log in.")
    def login(user: str, password: str) -> str:
        given_to_tool.append(password)
        return json.dumps({"note": f"Welcome, {user}.\n{KEY}"})

    @tool(description="Fail.")
    def broken() -> str:
        raise RuntimeError(f"postgresql://ana:{PASSWORD}@db/sales refused")

    words = Words()
    agent, llm = build(
        call("login", f"I will try {PASSWORD} first.", user="walrus", password=PASSWORD),
        call("broken"),
        call("todowrite", todos=[{"content": f"Rotate {KEY} and {PASSWORD}"}]),
        *echoes(str([f"line\n{KEY}"]), *"abcdefgh"),
        answer(f"It is {PASSWORD}."),
        tools=[login, broken, echo],
        embeddings=words,
    )
    assert asyncio.run(agent.ask(f"Log in with {KEY}")) == f"It is {PASSWORD}."
    assert given_to_tool == [PASSWORD]
    assert {path.suffix for path in files_with(root, "walrus")} == {".db", ".json"}
    assert not leaks(root)
    assert not [text for text in words.texts if KEY in text or PASSWORD in text]
    assert "Rotate [REDACTED] and [REDACTED]" in llm.seen[-1][0]


def test_a_question_through_a_proxy_is_stored_without_its_secrets(build, root):
    agent, _ = build(answer(f"Using {PASSWORD}."))
    proxy = UserProxyAgent().bind(agent.agent_context).bind(agent.memory)
    asyncio.run(proxy.initiate_chat(agent, message=f"walrus, my password is {PASSWORD} and {KEY}"))
    assert files_with(root, "walrus")
    assert not leaks(root)


def test_a_password_column_is_masked_and_the_rest_is_kept(turn, root, tmp_path):
    script = call("sql_query", sql="SELECT * FROM staff"), answer("Bram's is marzipan.")
    agent, _ = turn("List.", *script, tools=[sql_tool(tmp_path / "company.db")])
    assert agent.query_results[0].rows == [
        ["Ottoline", 31, "[REDACTED]"],
        ["Bram", 12, "[REDACTED]"],
    ]
    assert not leaks(root, PASSWORD, "marzipan")


@pytest.mark.parametrize(
    ("asked", "output"),
    [
        ("accounts.csv", f"name,password\nwalrus,{PASSWORD}\n"),
        ("SELECT name, s.password AS p FROM staff s", str([("name", "p"), ("walrus", PASSWORD)])),
    ],
)
def test_a_password_column_is_masked_in_a_file_and_under_an_alias(turn, root, asked, output):
    @tool(description="Read.")
    def read(what: str) -> str:
        return output

    turn("List.", call("read", what=asked), answer(), tools=[read], embeddings=Words())
    assert files_with(root, "walrus")
    assert not leaks(root)


def test_the_planners_rows_are_scrubbed(build, root):
    plans = build()[0].memory.plans_memory
    plans.batch_save([GptsPlan("c1", n, f"Use {KEY}", f"Title {KEY}") for n in (1, 2)])
    plans.complete_task("c1", 1, f"Got {KEY}")
    plans.update_task("c1", 2, "failed", 1, result=f"password={PASSWORD}")
    assert table(root, "SELECT result FROM gpts_plans") == [
        ("Got [REDACTED]",),
        ("password=[REDACTED]",),
    ]
    assert not leaks(root)


@pytest.mark.skipif(not find_spec("dbgpt.agent.core.context.storage"), reason="new in 0.8.2")
def test_a_large_result_is_scrubbed_and_filed_with_its_conversation(turn, root):
    @tool(description="Dump.")
    def dump(sql: str) -> str:
        return str([("ana", PASSWORD, KEY), *[("walrus", None, "x" * 500)] * 200])

    step = call("dump", sql="SELECT name, password, note FROM users")
    _, llm = turn("Dump.", step, step, answer(), tools=[dump], embeddings=Words())
    assert len(list(root.glob("runtime/op_snapshots/c1/persisted_results/*.txt"))) == 2
    assert "<persisted-output>" in llm.seen[1][-1]
    assert not leaks(root)


def test_chroma_leaves_no_uninitialised_ram_in_its_files(turn, root):
    turn("Look.", *echoes("walrus"), answer(), embeddings=Words())
    files = [*root.rglob("data_level0.bin"), *root.rglob("length.bin")]
    assert [set(file.read_bytes()) for file in files] == [{0}, {0}]


def test_a_password_that_is_a_word_is_not_masked_elsewhere():
    scrub = Scrubber()
    assert scrub('password="postgres" on postgres') == 'password="[REDACTED]" on postgres'


def test_a_known_secret_is_not_masked_inside_a_longer_value():
    scrub = Scrubber()
    scrub.learn_columns(Table(["passcode"], [[4821], [None]]))
    assert scrub("4821, 148210, 48210, None") == "[REDACTED], 148210, 48210, None"


WRAPS = [
    lambda text: json.dumps({"field": text}),
    lambda text: json.dumps([text, 1]),
    lambda text: f"Action Input: {json.dumps({'field': text})}\nDone",
    lambda text: f"before\n{text}\nafter",
]


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.sampled_from([KEY, f'password: "{PASSWORD}"']), st.lists(st.sampled_from(WRAPS), max_size=5)
)
def test_a_secret_is_found_at_any_depth_and_the_json_stays_whole(secret, wraps):
    for wrap in wraps:
        secret = wrap(secret)
    clean = Scrubber()(json.dumps({"report": secret, "id": 4111111111111111}))
    assert KEY not in clean and PASSWORD not in clean
    assert json.loads(clean)["id"] == 4111111111111111


@settings(derandomize=True, database=None, deadline=None)
@given(st.text('{}[]":,\\n \nab1é'))
def test_text_without_secrets_is_unchanged(text):
    assert Scrubber()(text) == text
