"""A model on loopback that speaks OpenAI's Responses API and Gemini's, and always says the same."""

import json
from http.server import BaseHTTPRequestHandler

from stand_ins.loopback import Loopback


class ScriptedModel(Loopback):
    """If `command` is set, it first has Codex CLI run that. `requests` holds what it was sent."""

    def __init__(self):
        super().__init__(_Handler)
        self.reply, self.command, self.requests = "Done.", None, []


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server.stand_in
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/responses"):
            events = _responses(model)
        elif ":streamGenerateContent" in self.path:
            content = {"role": "model", "parts": [{"text": model.reply}]}
            events = [{"candidates": [{"content": content, "finishReason": "STOP"}]}]
        else:
            return self.send_error(404)
        model.requests.append(json.dumps(body, ensure_ascii=False))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        return self.wfile.write("".join(f"data: {json.dumps(e)}\n\n" for e in events).encode())

    def log_message(self, *_):
        pass


def _responses(model):
    content = [{"type": "output_text", "text": model.reply}]
    item = {"type": "message", "id": "m1", "role": "assistant", "content": content}
    if model.command:
        arguments, model.command = json.dumps({"cmd": model.command}), None
        item = {"type": "function_call", "call_id": "c1", "name": "exec_command"}
        item["arguments"] = arguments
    usage = {"input_tokens": 5000, "output_tokens": 10, "total_tokens": 5010}
    return [
        {"type": "response.created", "response": {"id": "r1"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r1", "usage": usage}},
    ]
