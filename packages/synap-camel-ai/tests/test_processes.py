"""Whole programs: memory across processes, and the README's examples."""

import json
import re
import subprocess
import sys
from pathlib import Path

from scripted import calling
from stand_ins.openai import OpenAIStandIn

TESTS = Path(__file__).parent

AGENTS = """if True:
    import json, sys
    from camel.agents import ChatAgent
    from scripted import Scripted
    from synap_camel_ai import SynapAgentMemory

    prompts = {}
    for user in sys.argv[2:]:
        model = Scripted()
        memory = SynapAgentMemory(user_id=user, recall_timeout=60)
        ChatAgent("Be brief.", model, memory).step(sys.argv[1])
        prompts[user] = model.prompt
    print(json.dumps(prompts))
"""


def run(code, *arguments):
    command = [sys.executable, "-c", f"import sys; sys.path.append({str(TESTS)!r})\n{code}"]
    done = subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=110)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_second_process_remembers_for_that_user_only():
    run(AGENTS, "I am allergic to walnuts.", "alice")
    prompts = json.loads(run(AGENTS, "What am I allergic to?", "alice", "bob"))
    assert "walnuts" in prompts["alice"]
    assert prompts["bob"] == "Be brief.\nWhat am I allergic to?"


def test_turns_of_a_process_that_ended_in_an_outage_arrive_once(synap, hosted, monkeypatch):
    monkeypatch.setenv("MEMWELL_URL", "synap://")
    synap.rest, synap.stream = 503, "refuse"
    run(AGENTS, "I am allergic to walnuts.", "alice")
    assert synap.messages == []
    synap.rest = synap.stream = "up"
    hosted.memory().flush()
    assert synap.said() == [("user", "I am allergic to walnuts."), ("assistant", "Noted.")]


class Cook(OpenAIStandIn):
    """It searches memory when told to look something up, and knows only what it is shown."""

    def chat(self, body):
        *earlier, last = body["messages"]
        status, reply = super().chat(body)
        message = reply["choices"][0]["message"]
        if last["content"].startswith("Look up"):
            message.update(calling(("search_memory", {"query": "allergic to walnuts"})))
        elif "walnuts" in str(last if last["role"] == "tool" else earlier):
            message["content"] = "Walnuts."
        return status, reply


def test_the_readmes_examples_run_as_written(synap, monkeypatch):
    # OpenAI's token counter would download its vocabulary.
    offline = (
        "import scripted, camel.models\n"
        "camel.models.OpenAIModel.token_counter = scripted.Counter()\n"
    )
    page = (TESTS.parent / "README.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    with Cook(lambda _: "Noted.") as openai:
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        monkeypatch.setenv("OPENAI_API_BASE_URL", openai.url)
        printed = run("\n".join([offline, *examples]))
    answers = [line for line in printed.splitlines() if " - " not in line]  # the rest is the log
    assert answers == ["Walnuts.", "Walnuts.", "Noted.", "Walnuts."], printed
    [shorter] = [r for r in openai.requests if r["messages"][-1]["content"] == "Make it shorter."]
    assert {"role": "user", "content": "Give me a recipe for soup."} in shorter["messages"]
    assert synap.said("role", "user_id", "customer_id") == 2 * [
        ("user", "alice", "acme"),
        ("assistant", "alice", "acme"),
    ]
