"""ChatDev's own software company, `ChatDev_v1.yaml`, with the store on every agent.

It runs from the PyPI wheel. If CHATDEV_CHECKOUT names a checkout, it also runs in a copy of that,
installed as the README says and started with the checkout's `run.py`.
"""

import json
import os
import shutil
from importlib.metadata import distribution
from pathlib import Path

import pytest
import yaml
from environments import install_as_the_readme_says
from runtime.sdk import run_workflow
from stand_ins.openai import OpenAIStandIn
from workflows import OPEN, call, items_in

from integrations_common import Memory
from integrations_common.adapter import text_of

pytestmark = pytest.mark.timeout(1200)

WORKFLOW = "yaml_instance/ChatDev_v1.yaml"
CHECKOUT = os.environ.get("CHATDEV_CHECKOUT")
GAMES = ("snake", "chess", "tetris", "pong")


class Company(OpenAIStandIn):
    """Each agent talks about the game, and ends its phase. The first saves a file with its tool."""

    def __init__(self, game):
        super().__init__(self._reply)
        self.game, self.prompts = game, []

    def _reply(self, messages):
        self.prompts.append(text_of([message.get("content") for message in messages]))
        part = ("board", "menu", "score", "pieces", "timer", "help")[len(self.prompts) % 6]
        return (
            f"I wrote the {self.game} game in Python with pygame. I always draw the {part} of a "
            f"game in red and green. We use pytest to test the {part} code of the game.\n"
            "<INFO> FINISHED <INFO> Finished"
        )

    def responses(self, body):
        if self.requests[0] is not body:
            return super().responses(body)
        status, reply = super().responses(body)
        arguments = json.dumps({"path": f"{self.game}.py", "content": "print('I live in Oslo.')"})
        saving = {"type": "function_call", "call_id": "call_1", "name": "save_file"}
        return status, reply | {"output": [{**saving, "id": "fc_1", "arguments": arguments}]}


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    copy = tmp_path_factory.mktemp("chatdev") / "checkout"
    unwanted = shutil.ignore_patterns(".*", "assets", "frontend", "WareHouse")
    shutil.copytree(CHECKOUT, copy, ignore=unwanted)
    install_as_the_readme_says(copy)
    return copy


@pytest.fixture(params=["wheel", "checkout"] if CHECKOUT else ["wheel"])
def develop(request, local, monkeypatch):
    """Return a function that runs the company on a task, and gives the prompts of its agents."""
    copy = request.getfixturevalue("checkout") if request.param == "checkout" else None
    original = copy / WORKFLOW if copy else distribution("chatdev").locate_file(WORKFLOW)
    design = yaml.safe_load(original.read_text("utf-8"))
    design["graph"]["memory"] = [{"name": "mem", "type": "memorysync", "config": local}]
    for node in design["graph"]["nodes"]:
        if node["type"] == "agent":
            node["config"]["memories"] = [{"name": "mem"}]
    path = Path("company.yaml").absolute()
    path.write_text(yaml.safe_dump(design), "utf-8")

    def develop(task, game="snake"):
        with Company(game) as model:
            monkeypatch.setenv("BASE_URL", model.url)
            monkeypatch.setenv("API_KEY", "unused")
            if copy:
                monkeypatch.setenv("MEM0_TELEMETRY", "False")
                python = copy / ".venv/bin/python"
                call(python, "run.py", "--path", path, "--name", game, input=task, cwd=copy)
            else:
                run_workflow(path, task_prompt=task, session_name=game)
        assert list((copy or Path()).glob(f"WareHouse/**/{game}.py")), "the tool did not run"
        assert len(model.prompts) >= 7
        Memory("alice").flush(120)
        return model.prompts

    return develop


def test_the_users_facts_stay_in_every_prompt_and_no_literal_is_learned(develop):
    develop("I'm colour-blind, so avoid red and green. I live in Porto. Build a snake game.")
    for game in GAMES[1:]:
        for prompt in develop(f"Build a {game} game.", game):
            items = items_in(prompt)
            block = "\n".join(items)
            assert block.count("user: I'm colour-blind") == 1, block
            assert block.count("user: I live in Porto.") == 1, block
            assert "NEVER" not in block
            assert len(items) <= 3 * prompt.count(OPEN)
    design = yaml.safe_load(Path("company.yaml").read_text("utf-8"))
    agents = {node["id"] for node in design["graph"]["nodes"] if node["type"] == "agent"}
    facts = Memory("alice").facts(include_superseded=True)
    speakers = {fact.speaker for fact in facts}
    assert {None} < speakers <= {None, *agents}
    assert not [fact for fact in facts if "Oslo" in fact.text], "a tool's input was learned"


def test_a_constraint_is_kept_and_a_return_holds_again(develop):
    develop("I live in Porto. The project must use Python 3.12 and must not depend on numpy.")
    develop("I moved to Ghent.")
    develop("I live in Porto. The project must use Python 3.12 and must not depend on numpy.")
    for prompt in develop("Add a high score table to the Python project."):
        block = "\n".join(items_in(prompt))
        assert [block.count(word) for word in ("Porto", "Ghent", "Python 3.12")] == [1, 0, 1], block


if CHECKOUT:

    def test_the_install_keeps_the_checkouts_pins(checkout):
        python = checkout / ".venv/bin/python"
        version = "import importlib.metadata as m; print(m.version('click'))"
        assert call(python, "-c", version).startswith(("8.1.", "8.2."))
