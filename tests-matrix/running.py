"""Running a program in an installed environment, on a new home folder and a stand-in model."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from installing import call
from stand_ins.openai import OpenAIStandIn

from integrations_common.adapter.messages import text_of

PROGRAMS = Path(__file__).parent / "programs"
_QUIET = {
    "ANONYMIZED_TELEMETRY": "False",  # Chroma's
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "HF_HUB_OFFLINE": "1",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "ORT_DISABLE_TELEMETRY": "1",
}


@dataclass(frozen=True)
class Run:
    printed: str
    logged: str
    prompts: list[str]


def run(environment, code, folder, *, actions=(), **variables):
    """Run `code` in `folder`, after the package's file in programs/setup if it has one.

    To a ReAct prompt the model answers with each of `actions`, and from then on terminates.
    """
    prompts, actions = [], iter(actions)

    def answer(messages):
        prompts.append("\n".join(text_of(message["content"]) for message in messages))
        if "Action Input:" not in prompts[-1]:
            return "Noted."
        action, given = next(actions, ("terminate", {"result": "Noted."}))
        return f"Thought: I know what to do.\nAction: {action}\nAction Input: {json.dumps(given)}"

    setup = PROGRAMS / "setup" / f"{environment.package.name}.py"
    script = folder / "program.py"
    script.write_text((setup.read_text("utf-8") if setup.exists() else "") + code, "utf-8")
    with OpenAIStandIn(answer) as model:
        variables |= _QUIET | {"HOME": folder, "PATH": os.environ["PATH"], "NO_PROXY": "127.0.0.1"}
        variables |= dict.fromkeys(("OPENAI_API_KEY", "API_KEY"), "unused")
        addresses = ("OPENAI_BASE_URL", "OPENAI_API_BASE", "OPENAI_API_BASE_URL", "BASE_URL")
        variables |= dict.fromkeys(addresses, model.url)
        # The stand-in is no proxy, so a request for any other host ends there.
        variables |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), model.url.removesuffix("/v1"))
        done = call(environment.python, script, cwd=folder, env=variables)
    return Run(done.stdout, done.stderr, prompts)
