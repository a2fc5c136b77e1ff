import asyncio
import re
from pathlib import Path
from types import SimpleNamespace

from app_server import recipe
from dbgpt.agent import AgentContext, LLMConfig
from dbgpt.agent.resource import ToolPack
from dbgpt.model import proxy
from scripted import Scripted, answer, call, echo, files_with, table, todos

from dbgpt_native_memory import Todo

README = (Path(__file__).parents[1] / "README.md").read_text()
FIRST, ERASING = re.findall(r"```python\n(.*?)```", README, re.DOTALL)


def test_the_first_example_runs_and_the_second_erases_it(capsys, root, monkeypatch):
    llm = Scripted(
        call("sql_query", sql="SELECT * FROM totals"), answer("Zamora."), answer("Lamps.")
    )
    monkeypatch.setitem(vars(proxy), "OpenAILLMClient", lambda **_: llm)
    exec(FIRST, {})
    assert capsys.readouterr().out == "Zamora.\n[['Zamora', 175], ['Lugo', 820]]\nLamps.\n"
    exec(ERASING, {})
    assert not files_with(root, "Zamora")


def test_the_servers_new_lines_run_on_a_servers_database(server_database, tmp_path):
    """The quick counterpart of test_server.py: the same lines, with the handler's names made up."""
    (_, building), *_ = recipe()["dbgpt_app/openapi/api_v1/agentic_data_api.py"]
    llm = Scripted(todos(report="pending"), call("echo", text="heron"), answer("Done."))
    names = {
        "context": AgentContext("chat-1", "react_agent", "ReAct", language="zh"),
        "llm_config": LLMConfig(llm_client=llm),
        "tool_pack": ToolPack([echo]),
        "dialogue": SimpleNamespace(user_name="ana"),
        "workflow_prompt_template": "Essay.",
    }
    parts = ["skills_context", "skill_prompt_context", "execution_instruction"]
    parts += ["file_context", "knowledge_context", "database_context"]
    names |= {name: f"<{name}>" for name in parts}
    exec(f"async def handler():\n{building}    await agent.ask('Why?')\n    return agent", names)
    assert asyncio.run(names["handler"]()).todos == [Todo("report")]
    assert [name for name in parts if f"<{name}>" not in llm.seen[0][0]] == []
    assert llm.seen[-1][-1].startswith("Observation: heron")
    assert table(tmp_path, "SELECT count(*) FROM gpts_plans", "server") == [(1,)]
