"""Whole programs: memory across processes, and the README's examples."""

import json
import re
import subprocess
import sys
from pathlib import Path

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
    prompts = json.loads(run(AGENTS, "Which foods must I avoid, being allergic?", "alice", "bob"))
    assert "walnuts" in prompts["alice"]
    assert prompts["bob"] == "Be brief.\nWhich foods must I avoid, being allergic?"


def test_turns_of_a_process_that_ended_in_an_outage_arrive_once(synap, hosted, monkeypatch):
    monkeypatch.setenv("MEMWELL_URL", "synap://")
    synap.rest, synap.stream = 503, "refuse"
    run(AGENTS, "I am allergic to walnuts.", "alice")
    assert synap.messages == []
    synap.rest = synap.stream = "up"
    hosted.memory().flush()
    assert synap.said() == [("user", "I am allergic to walnuts."), ("assistant", "Noted.")]


def test_the_readmes_examples_run_as_written(synap, monkeypatch):
    def answer(messages):
        return "Walnuts." if "walnuts" in str(messages[:-1]) else "Noted."

    # OpenAI's token counter would download its vocabulary.
    offline = (
        "import scripted, camel.models\n"
        "camel.models.OpenAIModel.token_counter = scripted.Counter()\n"
    )
    page = (TESTS.parent / "README.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    with OpenAIStandIn(answer) as openai:
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        monkeypatch.setenv("OPENAI_API_BASE_URL", openai.url)
        printed = run("\n".join([offline, *examples]))
    assert printed.split()[-3:] == ["Walnuts.", "Noted.", "Walnuts."]
    assert synap.said("role", "user_id", "customer_id") == 2 * [
        ("user", "alice", "acme"),
        ("assistant", "alice", "acme"),
    ]
