"""Real ChatDev workflows from YAML, with a model on loopback."""

import json
import re
import secrets
import subprocess
import sys
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import yaml
from entity.configs import MemoryStoreConfig
from runtime.node.agent.memory import MemoryFactory
from runtime.sdk import run_workflow
from stand_ins.openai import OpenAIStandIn

from integrations_common.adapter.messages import text_of

OPEN, CLOSE = "===== Related Memories =====", "===== End of Memory ====="
FACT, QUESTION = "I am allergic to walnuts.", "What am I allergic to?"

RUN = """
import logging, sys
from runtime.sdk import run_workflow
logging.getLogger("memwell").addHandler(logging.FileHandler("faults.log"))
print(run_workflow(sys.argv[1], task_prompt=sys.argv[2]).final_message.text_content())
"""
NEW_PROCESS = (sys.executable, "-c", RUN)


def agent(id="Writer", role="You write.", options=None, **attachment):
    config = {"provider": "openai", "name": id, "api_key": "unused", "role": role}
    config |= {"memories": [{"name": "mem", **attachment}], **(options or {})}
    return {"id": id, "type": "agent", "config": config}


def node(id, type, **config):
    return {"id": id, "type": type, "config": config}


def write_workflow(config, nodes, model_url, **graph):
    """Save a workflow in the working folder. By default the nodes form a chain."""
    nodes = json.loads(json.dumps(nodes or [agent()]))
    for each in nodes:
        if each["type"] == "agent":
            each["config"]["base_url"] = model_url
    ids = [each["id"] for each in nodes]
    chain = {
        "id": "test",
        "memory": [{"name": "mem", "type": "memorysync", "config": config}],
        "nodes": nodes,
        "edges": [{"from": a, "to": b} for a, b in pairwise(ids)],
        "start": ids[:1],
        "end": ids[-1:],
    }
    path = Path(f"{secrets.token_hex(4)}.yaml").absolute()
    path.write_text(yaml.safe_dump({"version": "0.4.0", "graph": chain | graph}), "utf-8")
    return path


@dataclass
class Run:
    answer: str
    prompts: list[str]

    @property
    def recalled(self):
        return items_in(self.prompts[0])


def items_in(prompt):
    """Return the numbered items of a prompt's block."""
    block = prompt.partition(OPEN)[2].partition(CLOSE)[0]
    return [item.strip() for item in re.split(r"(?m)^\d+\. ", block)[1:]]


def run(config, task, nodes=None, *, answer="Noted.", graph=None, python=None, **options):
    """Run a workflow here or, given the command `python`, in a process of its own."""
    with OpenAIStandIn(answer if callable(answer) else lambda _: answer) as model:
        path = write_workflow(config, nodes, model.url, **(graph or {}))
        if python:
            said = call(*python, path, task).splitlines()[-1]
        else:
            result = run_workflow(path, task_prompt=task, session_name=path.stem, **options)
            said = result.final_message.text_content()
    return Run(said, prompts_of(model))


def build(config):
    """Return the store as a run would build it."""
    declared = {"name": "mem", "type": "memorysync", "config": config}
    return MemoryFactory.create_memory(MemoryStoreConfig.from_dict(declared, path="memory"))


def prompts_of(model):
    """ChatDev speaks the Responses API wherever a provider has it."""
    calls = (
        [{"content": request.get("instructions")}, *request["input"]] for request in model.requests
    )
    return [text_of([message["content"] for message in call]) for call in calls]


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
