"""The real `dbgpt-app` server, changed as the README says, in a process of its own."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import httpx
from scripted import answer
from stand_ins.openai import OpenAIStandIn

from integrations_common.testing.fixtures import eventually

_CONFIG = """
[system]
language = "en"
encrypt_key = "only-for-tests"
[service.web]
host = "127.0.0.1"
port = {port}
[service.web.database]
type = "sqlite"
path = "{folder}/pilot/meta_data/dbgpt.db"
[service.web.agent_context]
max_context_tokens = 16000
[rag.storage.vector]
type = "chroma"
persist_path = "{folder}/rag"
[[models.llms]]
name = "stand-in"
provider = "proxy/openai"
api_base = "{model}"
api_key = "unused"
[[models.embeddings]]
name = "embedder"
provider = "proxy/openai"
api_url = "{model}/embeddings"
api_key = "unused"
"""
# The server looks for its own public address, and may download a tokenizer. It gets loopback only.
_LAUNCHER = """
import sys

def only_loopback(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event == "socket.getaddrinfo":
        host = arguments[0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1", "localhost", "::1", None):
        raise OSError(f"The test's server may not reach {host}.")

sys.addaudithook(only_loopback)
from dbgpt_app.dbgpt_server import run_webserver
run_webserver(sys.argv[1])
"""


def recipe():
    """Return the README's diff: for each file, its pairs of old and new text."""
    readme = (Path(__file__).parents[1] / "README.md").read_text()
    _, *files = re.split(r"(?m)^--- ", re.search(r"```diff\n(.*?)```", readme, re.DOTALL)[1])

    def side(hunk, without):
        return "".join(line[1:] for line in hunk.splitlines(True) if line[0] != without)

    return {
        name: [(side(hunk, "+"), side(hunk, "-")) for hunk in hunks.split("@@\n")]
        for name, _, hunks in (each.partition("\n") for each in files)
    }


def patched_source(folder):
    """Link the installed packages into the folder, with changed copies of the recipe's files."""
    for name, hunks in recipe().items():
        package = name.partition("/")[0]
        installed = find_spec(package).submodule_search_locations[0]
        shutil.copytree(installed, folder / package, copy_function=os.symlink)
        text = (folder / name).read_text()
        for old, new in hunks:
            assert text.count(old) == 1, f"{name} has no single place for {old!r}"
            text = text.replace(old, new)
        (folder / name).unlink()
        (folder / name).write_text(text)
    return folder


class Model(OpenAIStandIn):
    """Gives `replies` in order. At a reply of None it sets `stalled`, and keeps the run waiting."""

    def __init__(self):
        super().__init__(self._reply)
        self.start([])

    def start(self, replies):
        self.replies, self.prompts, self.summaries = list(replies), [], 0
        self.stalled, self.released = threading.Event(), threading.Event()

    def _reply(self, messages):
        prompt = "\n".join(message["content"] for message in messages)
        if prompt.startswith("You are a context summarizer"):
            self.summaries += 1
            return "The gist of the early steps."
        self.prompts.append(prompt)
        if (reply := self.replies.pop(0) if self.replies else answer()) is None:
            released = self.released
            self.stalled.set()
            released.wait(120)
        return reply or answer()


class Server:
    def __init__(self, folder, source, model):
        self.folder, self.source, self.model = folder, source, model
        self.output = folder / "output.log"

    @contextmanager
    def running(self, **variables):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        config = self.folder / "config.toml"
        config.write_text(_CONFIG.format(port=port, folder=self.folder, model=self.model.url))
        ours = {"HOME": self.folder / "home", "PYTHONPATH": self.source, "HF_HUB_OFFLINE": 1}
        ours |= {"MEMWELL_MODEL_DIR": os.environ["MEMWELL_MODEL_DIR"], "ORT_DISABLE_TELEMETRY": 1}
        environment = {name: str(value) for name, value in (ours | variables).items() if value}
        command = [sys.executable, "-c", _LAUNCHER, config]
        with (
            self.output.open("ab") as output,
            httpx.Client(base_url=f"http://127.0.0.1:{port}/api", timeout=300) as self.client,
            subprocess.Popen(
                command,
                cwd=self.folder,
                env=environment,
                stdout=output,
                stderr=output,
                process_group=0,
            ) as process,
        ):
            try:
                eventually(lambda: self._is_ready(process), timeout=600)
                yield self
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)  # with the workers that it started

    def ask(self, conversation, question, *replies, user="ana", **ext_info):
        """Return the stream's events. If the model stalls, hang up as the Stop button does."""
        self.model.start(replies)
        body = {"conv_uid": conversation, "user_input": question, "ext_info": ext_info}
        body |= {"model_name": "stand-in", "chat_mode": "chat_react_agent"}
        headers = {"user-id": user} if user else {}
        with self.client.stream("POST", "/v1/chat/react-agent", json=body, headers=headers) as sent:
            sent.raise_for_status()
            if None not in replies:
                return [json.loads(x[5:]) for x in sent.iter_lines() if x.startswith("data:")]
            assert self.model.stalled.wait(120)
        return []

    def _is_ready(self, process):
        assert process.poll() is None, self.output.read_text()[-3000:]
        try:
            workers = self.client.get("/controller/models").text
        except httpx.TransportError:
            workers = ""
        time.sleep(0.5)  # a busy server stops itself if its workers cannot register in time
        return "stand-in" in workers and "embedder" in workers
