import asyncio
import re
from pathlib import Path

from dbgpt.agent import AgentContext, LLMConfig
from dbgpt.agent.resource import ToolPack
from dbgpt.model import proxy
from scripted import Scripted, answer, call, echo, files_with, table, todos

from dbgpt_native_memory import Todo

README = (Path(__file__).parents[1] / "README.md").read_text()
FIRST, ERASING, SERVER = re.findall(r"```python\n(.*?)```", README, re.DOTALL)


def test_the_first_example_runs_and_the_second_erases_it(capsys, root, monkeypatch):
    llm = Scripted(
        call("sql_query", sql="SELECT * FROM totals"), answer("Zamora."), answer("Lamps.")
    )
    monkeypatch.setitem(vars(proxy), "OpenAILLMClient", lambda **_: llm)
    exec(FIRST, {})
    assert capsys.readouterr().out == "Zamora.\n[['Zamora', 175], ['Lugo', 820]]\nLamps.\n"
    exec(ERASING, {})
    assert not files_with(root, "Zamora")


def test_the_handler_runs_on_a_servers_database(server_database, tmp_path):
    names, events = {}, []
    exec(SERVER, names)
    llm = LLMConfig(llm_client=Scripted(todos(report="pending"), answer()))
    context = AgentContext("chat-1", "react_agent", "ReAct", language="zh")
    handled = names["reply_to"](
        "Why?", "ana", context, llm, ToolPack([echo]), "Essay.", lambda *event: events.append(event)
    )
    reply, listed = asyncio.run(handled)
    assert (reply.success, listed) == (True, [Todo("report")])
    assert [kind for kind, _ in events].count("act") == 2
    assert table(tmp_path, "SELECT count(*) FROM gpts_plans", "server") == [(1,)]
