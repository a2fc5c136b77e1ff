"""An OpenAI-compatible endpoint on loopback: chat completions, responses and embeddings."""

import json
import re
import zlib
from http.server import BaseHTTPRequestHandler

from stand_ins.loopback import Loopback


class OpenAIStandIn(Loopback):
    """`answer(messages)` gives the reply's text, or an int to fail with that HTTP status.

    While `failure` is set to `(status, body, headers)`, that is the reply to every request.

    Embeddings count hashed words in `dimensions` buckets. `requests` keeps each request's body.
    """

    def __init__(self, answer=lambda messages: "OK.", dimensions=64):
        self.answer = answer
        self.dimensions = dimensions
        self.requests = []
        self.keys = []
        self.paths = []
        self.down = False
        self.failure = None
        super().__init__(_Handler)
        self.url = f"{self.base_url}/v1"

    def chat(self, body):
        text = self.answer(body["messages"])
        if isinstance(text, int):
            return text, {"error": {"message": "The stand-in was told to fail."}}
        message = {"role": "assistant", "content": text}
        return 200, {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 0,
            "model": body["model"],
            "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
            "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
        }

    def responses(self, body):
        """The same model behind the Responses API, where instructions are no message."""
        given = body["input"]
        messages = [{"role": "user", "content": given}] if isinstance(given, str) else given
        if instructions := body.get("instructions"):
            messages = [{"role": "system", "content": instructions}, *messages]
        status, reply = self.chat({"model": body["model"], "messages": messages})
        if status != 200:
            return status, reply
        text = reply["choices"][0]["message"]["content"]
        content = [{"type": "output_text", "text": text, "annotations": []}]
        message = {"id": "msg_1", "type": "message", "role": "assistant", "status": "completed"}
        return 200, {
            "id": "resp_1",
            "object": "response",
            "created_at": 0,
            "model": body["model"],
            "status": "completed",
            "output": [{**message, "content": content}],
            "parallel_tool_calls": False,
            "tool_choice": "auto",
            "tools": [],
        }

    def embeddings(self, body):
        texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
        data = [
            {"object": "embedding", "index": index, "embedding": self._vector(body["model"], text)}
            for index, text in enumerate(texts)
        ]
        usage = {"prompt_tokens": 1, "total_tokens": 1}
        return 200, {"object": "list", "model": body["model"], "data": data, "usage": usage}

    def _vector(self, model, text):
        vector = [0.0] * self.dimensions
        for word in re.findall(r"\w+", text.lower()):
            vector[zlib.crc32(f"{model} {word}".encode()) % self.dimensions] += 1
        return vector


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        stand_in = self.server.stand_in
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        routes = {
            "/v1/chat/completions": stand_in.chat,
            "/v1/responses": stand_in.responses,
            "/v1/embeddings": stand_in.embeddings,
        }
        stand_in.paths.append(self.path)
        route, headers = self.path.partition("?")[0], {}
        if stand_in.failure:
            status, reply, headers = stand_in.failure
        elif route not in routes:
            status, reply = 404, {"error": {"message": "No such route."}}
        elif stand_in.down:
            status, reply = 503, {"error": {"message": "The stand-in is down."}}
        else:
            stand_in.requests.append(body)
            stand_in.keys.append(self.headers.get("Authorization"))
            status, reply = routes[route](body)
        content, kind = json.dumps(reply).encode(), "application/json"
        if body.get("stream") and "choices" in reply:
            deltas = [{"index": 0, "delta": c["message"]} for c in reply["choices"]]
            chunk = json.dumps({**reply, "object": "chat.completion.chunk", "choices": deltas})
            content, kind = f"data: {chunk}\n\ndata: [DONE]\n\n".encode(), "text/event-stream"
        self.send_response(status)
        for name, value in {"Content-Type": kind, **headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
