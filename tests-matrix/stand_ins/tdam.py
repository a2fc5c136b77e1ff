"""TDAM's gateway on loopback, with its faults: a stand-in, and the real one with a stand-in LLM."""

import json
import os
import re
import socket
import subprocess
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import httpx

from integrations_common.testing.fixtures import eventually
from stand_ins.loopback import Loopback
from stand_ins.openai import OpenAIStandIn

KEY = "tdam-stand-in-key"
INSTALLED = os.environ.get("TDAM_PACKAGE")
"""The folder of TDAM's npm package, which `nox -s tdam` installs."""

_REQUIRED = {
    "/capture": ("user_content", "assistant_content", "session_key"),
    "/recall": ("query", "session_key"),
    "/search/memories": ("query",),
    "/search/conversations": ("query",),
    "/session/end": ("session_key",),
}
_GUIDE = "<memory-tools-guide>\n记忆工具调用指南\n</memory-tools-guide>"


def distil(text):
    """Stand in for the extraction model, which keeps a user message's last paragraph."""
    return text.rpartition("\n\n")[2]


class TdamStandIn(Loopback):
    """It keeps no users apart, learns only from the user's slot, and waits for a threshold.

    `skew` is how many seconds its clock is ahead. `faults` maps a path to a (status, body), to
    "hang", or to "drop" (the work is done, and the reply is lost). Search is by shared words.
    """

    def __init__(self):
        self.skew = 0
        self.faults = {}
        self.persona = ""
        self.distil = distil
        self.requests = []
        self.messages = []
        self.facts = []
        self._cursors = {}
        self._captures = defaultdict(int)
        self._waiting = defaultdict(list)
        self._lock = threading.Lock()
        super().__init__(_Handler)

    def answer(self, path, authorization, body):
        self.requests.append((path, body))
        if path == "/health":
            stores = {"vectorStore": True, "embeddingService": False}
            return 200, {"status": "ok", "version": "0.1.0", "uptime": 1, "stores": stores}
        if authorization != f"Bearer {KEY}":
            return 401, {"error": "Unauthorized"}
        if path not in _REQUIRED:
            return 404, {"error": "Not found"}
        if not all(body.get(name) for name in _REQUIRED[path]):
            return 400, {"error": "Missing required fields"}
        with self._lock:
            return 200, getattr(self, path.replace("/", "_"))(body)

    def _capture(self, body):
        key, now = body["session_key"], int(1000 * (time.time() + self.skew))
        pair = [{"role": r, "content": body[f"{r}_content"]} for r in ("user", "assistant")]
        # A new session's cursor is the present, so unstamped messages lose the race with it.
        cursor = self._cursors.get(key, now)
        stored = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        kept = [
            {"timestamp": now, **message, "content": text, "session": key, "stored": stored}
            for message in body.get("messages", pair)
            if message["role"] in ("user", "assistant")
            and message.get("timestamp", now) > cursor
            and (text := _cleaned(message))
        ]
        if kept:
            self._cursors[key] = max(message["timestamp"] for message in kept)
        self.messages += kept
        self._waiting[key] += kept
        self._captures[key] += 1
        count = self._captures[key]  # batches of 1, 2, 4, and then 5
        if (count in (1, 3) or (count >= 7 and count % 5 == 2)) and not key.startswith("temp:"):
            batch = self._waiting.pop(key)
            self.facts += [self.distil(m["content"]) for m in batch if m["role"] == "user"]
        return {"l0_recorded": len(kept), "scheduler_notified": True}

    def _recall(self, body):
        count = len(_ranked(body, self.facts, str))
        blocks = [f"<user-persona>\n{self.persona}\n</user-persona>"] if self.persona else []
        if not blocks and not count:
            return {"context": "", "memory_count": 0}
        blocks += ["<scene-navigation>\nPath: /srv/tdam/scene.md\n</scene-navigation>", _GUIDE]
        return {"context": "\n\n".join(blocks), "memory_count": count, "strategy": "hybrid"}

    def _search_memories(self, body):
        items = [
            f"- **[episodic]** (priority: 80) [scene: work] (score: {score:.3f})\n  {fact}"
            for score, fact in _ranked(body, self.facts, str)[: body.get("limit", 5)]
        ]
        return {**_listing(items, "memories", "memories"), "strategy": "fts"}

    def _search_conversations(self, body):
        limit = body.get("limit", 5)
        items = [
            f"---\n**[{m['role']}]** Session: {m['session']} [{m['stored']}] (score: {score:.3f})"
            f"\n\n{m['content']}"
            for score, m in _ranked(body, self.messages, lambda m: m["content"])[: 3 * limit]
            if body.get("session_key") in (None, m["session"])
        ]
        return _listing(items[:limit], "message(s)", "conversation messages")

    def _session_end(self, body):
        return {"flushed": True}


def _cleaned(message):
    text = re.sub(r"(?s)<(relevant-memories|user-persona)>.*?</\1>", "", message["content"])
    text = re.sub(r"(?m)^\[[\w\-:+ ]+\]\s*", "", text.strip())
    if message["role"] == "assistant":
        text = re.sub(r"(?s)```[^\n]*\n.*?```", "", text)
    text = re.sub(r"\n{3,}", "\n\n", text).strip()
    return "" if text.startswith("/") or text == "NO_REPLY" else text


def _ranked(body, rows, text_of):
    def words(text):
        return set(re.findall(r"\w+", text.lower()))

    scored = [(len(words(body["query"]) & words(text_of(row))), row) for row in rows]
    return [(n / (n + 1), row) for n, row in sorted(scored, key=lambda pair: -pair[0]) if n]


def _listing(items, found, none):
    text = "\n\n".join([f"Found {len(items)} matching {found}:", *items]) + "\n"
    return {"results": text if items else f"No matching {none} found.", "total": len(items)}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        stand_in = self.server.stand_in
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        fault = stand_in.faults.get(self.path)
        if fault == "hang":
            stand_in._closing.wait()
            return
        if fault == "drop":
            stand_in.answer(self.path, self.headers["Authorization"], body)
            return
        status, reply = fault or stand_in.answer(self.path, self.headers["Authorization"], body)
        content = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def real_gateway():
    """Yield the address of an empty, real gateway. Its thresholds are the default ones."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, OpenAIStandIn(_extraction) as llm:
        # The stand-in LLM can only extract, so scenes are put off and nothing is merged.
        memory = {"pipeline": {"l2DelayAfterL1Seconds": 3600}, "extraction": {"enableDedup": False}}
        Path(folder, "config.json").write_text(json.dumps({"memory": memory}))
        settings = {
            "PATH": os.environ["PATH"],
            "HOME": folder,
            "TDAI_GATEWAY_HOST": "127.0.0.1",
            "TDAI_GATEWAY_PORT": str(port),
            "TDAI_GATEWAY_CONFIG": f"{folder}/config.json",
            "TDAI_DATA_DIR": f"{folder}/data",
            "TDAI_LLM_BASE_URL": llm.url,
            "TDAI_LLM_API_KEY": "unused",
            "TDAI_LLM_MODEL": "stand-in",
        }
        command = ["node", "--import", "tsx", "src/gateway/server.ts"]
        process = subprocess.Popen(command, cwd=INSTALLED, env=settings, stdout=subprocess.DEVNULL)
        try:
            base_url = f"http://127.0.0.1:{port}"
            eventually(lambda: _is_up(process, base_url), timeout=100)
            yield base_url
        finally:
            process.kill()
            process.wait()


def _is_up(process, base_url):
    assert process.poll() is None, "The gateway did not start. It needs Node 22.16 or later."
    with suppress(httpx.TransportError):
        return httpx.get(f"{base_url}/health", verify=False).json()["status"] == "ok"
    return False


def _extraction(messages):
    """Follow TDAM's prompt, which asks for facts from the user's new messages only."""
    new = messages[-1]["content"].rpartition("━")[2]
    header = r"(?m)^\[(\S+)\] \[(user|assistant)\] \[[^\]]+\]: "
    parts = re.split(header, new)[1:]
    memories = [
        {"content": distil(text.strip()), "type": "episodic", "source_message_ids": [id]}
        for id, role, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
        if role == "user"
    ]
    return json.dumps([{"scene_name": "work", "message_ids": parts[::3], "memories": memories}])
