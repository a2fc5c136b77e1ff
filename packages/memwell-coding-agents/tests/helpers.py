import json
import secrets
import subprocess
import sys
import time
from pathlib import Path

from integrations_common import Memory
from memwell_coding_agents.hook.events import parse
from memwell_coding_agents.hook.repository import namespace_of
from memwell_coding_agents.hook.responding import Responder

PROGRAMS = Path(sys.executable).parent
HOOK, MEMWELL = PROGRAMS / "memwell-hook", PROGRAMS / "memwell"
PROBLEM = "The upload test fails with ECONNRESET on CI, can you find out why?"
FIX = "The ECONNRESET in the upload test came from the proxy's idle limit. I set keepalive to 75."
AGAIN = "The upload test gets ECONNRESET again. What fixed it last time?"
RULE = "Never edit the generated client."


def git(folder, *arguments):
    settings = ["user.name=Tests", "user.email=tests@example.invalid", "protocol.file.allow=always"]
    options = [word for setting in settings for word in ("-c", setting)]
    subprocess.run(["git", *options, *arguments], cwd=folder, check=True, capture_output=True)


def repository(folder):
    folder.mkdir(parents=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    return folder


class Session:
    """Claude Code's events, as its reference describes them, answered in this process."""

    def __init__(self, folder):
        self.folder, self.id = folder, secrets.token_hex(8)

    def event(self, name, **fields):
        common = {"session_id": self.id, "transcript_path": "unread", "cwd": str(self.folder)}
        return json.dumps(common | {"hook_event_name": name} | fields).encode()

    def send(self, name, **fields):
        given = []
        if event := parse(self.event(name, **fields)):
            Responder(event, time.monotonic() + 60).respond(given.append)
        assert len(given) <= 1
        return "".join(given)

    def start(self, source="startup"):
        return self.send("SessionStart", source=source)

    def say(self, prompt, reply="Done."):
        exchange = secrets.token_hex(8)
        given = self.send("UserPromptSubmit", prompt=prompt, prompt_id=exchange)
        stop = {"last_assistant_message": reply, "stop_hook_active": False, "prompt_id": exchange}
        assert self.send("Stop", **stop) == ""
        return given

    @property
    def memory(self):
        return Memory("default", namespace=namespace_of(self.folder), on_error="raise")

    @property
    def said(self):
        return [turn.text for turn in self.memory.history(self.id) if turn.role != "system"]
