"""MemorySync on loopback, as the vendor's published clients expect it to answer."""

import itertools
import json
import re
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote, urlsplit

from stand_ins.loopback import Loopback

KEY = "ms_stand_in_0123456789"
TENANT = "tenant-7"

_ABOUT_ONESELF = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b")
_FILLER = {"i", "my", "a", "the", "is", "am", "do", "what", "in", "to", "and"}
_PAGE_LIMIT = 40


@dataclass
class Request:
    route: str
    headers: dict
    body: dict
    query: dict


@dataclass
class Answer:
    """A canned reply. `body` is JSON data, or bytes to send as they are."""

    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


class MemorySyncStandIn(Loopback):
    """Sentences in the first person become facts, and recall is by shared words.

    `faults` maps a route (projects, add_turn, query, list, add, forget) to an `Answer`, or to
    "hang", "drip" or "drop" (the work is done, and the reply is lost). `plan` is "production" or
    "evaluation"; `over_limit` makes either answer as it does past its monthly limit.
    """

    def __init__(self):
        self.plan = "production"
        self.over_limit = False
        self.latency = 0.0
        self.faults = {}
        self.requests = []
        self.rows = []
        self._replays = set()
        self._ids = itertools.count(1)
        self._lock = threading.Lock()
        super().__init__(_Handler)
        self.url = f"memorysync://{KEY}@?base_url={self.base_url}"

    def sent(self, route):
        """Return the bodies of the requests to one route."""
        return [request.body for request in self.requests if request.route == route]

    def texts(self, user_id):
        return [row["raw_text"] for row in self._rows_of(user_id)]

    def keep(self, user_id, text, metadata=None, source=None, tenant_id=None):
        """Store a fact as it is, and return its row."""
        row = {
            "memory_id": f"m_{next(self._ids)}",
            "tenant_id": tenant_id or (TENANT if self.plan == "production" else "default"),
            "user_id": user_id,
            "raw_text": text,
            "source": source,
            "metadata": {
                key: value
                for key, value in (metadata or {}).items()
                if isinstance(value, str | int | float)
            },
            "created_at": datetime.now(UTC).isoformat(),
        }
        self.rows.append(row)
        return row

    def answer(self, request):
        if request.headers.get("x-api-key") != KEY:
            return Answer(401, {"detail": f"Invalid API key {request.headers.get('x-api-key')}"})
        metered = request.route in ("add_turn", "add", "query")
        if self.over_limit and metered and self.plan == "evaluation":
            detail = {"error": "limit_exceeded", "message": "Monthly limit reached."}
            return Answer(429, {"detail": detail})
        with self._lock:
            return getattr(self, f"_{request.route}")(request)

    def _rows_of(self, user_id, tenant_id=None):
        return [
            row
            for row in self.rows
            if row["user_id"] == user_id and tenant_id in (None, row["tenant_id"])
        ]

    def _projects(self, _):
        if self.plan == "evaluation":
            return Answer(403, {"detail": "Missing scope projects:read"})
        return Answer(200, [{"id": "proj_" + "0" * 16, "tenant_id": TENANT, "is_default": True}])

    def _add_turn(self, request):
        body = request.body
        if not body.get("text", "").strip() or not {"tenant_id", "user_id"} <= body.keys():
            return Answer(422, {"detail": [{"msg": "Field required", "input": body}]})
        replay = tuple(map(body.get, ("tenant_id", "user_id", "speaker", "occurred_at", "text")))
        if self.over_limit:
            outcome = "skipped"
        elif body.get("role", "user") != "user":
            outcome = "skipped_non_user_turn"
        elif replay in self._replays:
            outcome = "skipped_replay"
        else:
            self._replays.add(replay)
            outcome = "distilling"
            for text in _facts_in(body["text"]):
                labels = (body.get("metadata"), body.get("source"), body["tenant_id"])
                self.keep(body["user_id"], text, *labels)
        receipt = {
            "memory_id": None,
            "status": "processing" if outcome == "distilling" else "ok",
            "processing_status": outcome,
            "already_exists": outcome == "skipped_replay",
        }
        return Answer(201, receipt)

    def _query(self, request):
        body = request.body
        asked = _words(body["prompt"])
        rows = [
            {**row, "score": len(asked & _words(row["raw_text"])) / max(len(asked), 1)}
            for row in self._rows_of(body["user_id"], body["tenant_id"])
            if not self.over_limit
        ]
        rows.sort(key=lambda row: -row["score"])
        return Answer(200, {"memories": rows[: body.get("k", 8)]})

    def _list(self, request):
        rows = self._rows_of(request.body["user_id"], request.body["tenant_id"])[::-1]
        limit = min(int(request.query.get("limit", _PAGE_LIMIT)), _PAGE_LIMIT) or len(rows)
        return Answer(200, {"memories": rows[int(request.query.get("offset", 0)) :][:limit]})

    def _add(self, request):
        body = request.body
        if self.over_limit:
            return Answer(200, {"status": "ok"})
        if len(body["text"].split()) < 2:
            return Answer(200, {"status": "skipped", "reason": "no_high_value_content"})
        user_id = request.headers["x-end-user-id"]
        row = self.keep(user_id, body["text"], body.get("metadata"), body.get("source"))
        return Answer(201, {"id": _number(row), "text": row["raw_text"], **row})

    def _forget(self, request):
        mine = self._rows_of(request.headers["x-end-user-id"])
        gone = {_number(row) for row in mine} & set(request.body["memory_ids"])
        self.rows = [row for row in self.rows if _number(row) not in gone]
        return Answer(200, sorted(gone))


def _facts_in(text):
    sentences = re.split(r"(?<=[.!?])\s+|\n", text)
    return [each for each in sentences if _ABOUT_ONESELF.search(each) and not each.endswith("?")]


def _words(text):
    return set(re.findall(r"\w+", text.lower())) - _FILLER


def _number(row):
    return int(row["memory_id"].removeprefix("m_"))


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        stand_in = self.server.stand_in
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        match self.command, url.path.split("/")[1:]:
            case "GET", ["v1", "memory", tenant_id, user_id, "list" as route]:
                body = {"tenant_id": unquote(tenant_id), "user_id": unquote(user_id)}
            case (
                ("GET", ["org", "projects" as route])
                | ("POST", ["v1", "memory", "add_turn" | "query" as route])
                | ("POST", ["memory", "add" as route])
                | ("DELETE", ["memory", "forget" as route])
            ):
                pass
            case _:
                return self._send(Answer(404, {"detail": "Not Found"}))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(route, headers, body, dict(parse_qsl(url.query)))
        fault = stand_in.faults.get(route)
        stand_in.requests.append(request)
        stand_in._closing.wait(stand_in.latency)
        if fault == "hang":
            return stand_in._closing.wait()
        answer = fault if isinstance(fault, Answer) else stand_in.answer(request)
        return None if fault == "drop" else self._send(answer, drip=fault == "drip")

    do_GET = do_POST = do_DELETE = _serve

    def _send(self, answer, drip=False):
        content = answer.body
        if not isinstance(content, bytes):
            content = json.dumps(content).encode()
        self.send_response(answer.status)
        for name, value in {"Content-Length": len(content), **answer.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        while drip and content and not self.server.stand_in._closing.wait(0.5):
            self.wfile.write(content[:1])
            content = content[1:]
        self.wfile.write(content)

    def log_message(self, *_):
        pass
