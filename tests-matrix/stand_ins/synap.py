"""Synap on loopback: the REST routes and the gRPC stream that its SDK uses."""

import json
import re
import secrets
import threading
import uuid
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import grpc
from maximem_synap import MaximemSynapSDK, SDKConfig
from maximem_synap.transport.proto import synap_service_pb2 as proto
from maximem_synap.transport.proto import synap_service_pb2_grpc as service

WRITE = "/v1/conversations/messages"
FETCH = "/v1/context/user/fetch"


class SynapStandIn(service.SynapServiceServicer):
    """Every user turn becomes a memory at once, and a search matches whole words.

    Attributes:
        rest: "up", "hang", "drip", or an HTTP status to answer everything with.
        statuses: An HTTP status for one path. With a 2xx the request still takes effect.
        stream: "up"; "refuse"; "deaf" (drops events); "mute" (stores them, and acknowledges
            none); "cut" (stores one, then breaks the stream); "complain" (an error signal each).
        messages: The stored turns, each with `via`: "rest" or "stream".
        events: Every event of an agent that the stream carried, repeats included.
        requests: The path and the body, or the query, of every REST request.
    """

    def __init__(self, isolation=None):
        self.key = f"synap_{secrets.token_hex(12)}"
        self.instance_id = f"inst_{secrets.token_hex(8)}"
        self.isolation = isolation
        self.rest = self.stream = "up"
        self.statuses = {}
        self.messages, self.memories, self.events, self.requests = [], [], [], []
        self.streams_opened = 0
        self.pushes = []
        """Responses to send on the stream ahead of the next acknowledgement."""
        self.stopped = threading.Event()
        self._conversations = defaultdict(list)
        self._compactions = {}
        self._event_ids = set()
        self._lock = threading.RLock()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.stand_in = self
        self._grpc = grpc.server(ThreadPoolExecutor(16))
        service.add_SynapServiceServicer_to_server(self, self._grpc)
        self.grpc_port = self._grpc.add_insecure_port("127.0.0.1:0")
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        self._grpc.start()
        return self

    def __exit__(self, *_):
        self.stopped.set()
        self.stop_grpc()
        self._http.shutdown()
        self._http.server_close()

    def stop_grpc(self):
        self._grpc.stop(0).wait()

    @property
    def env(self):
        """The variables that point an SDK here, whatever key it is given."""
        return {
            "SYNAP_API_KEY": self.key,
            "SYNAP_BASE_URL": self.url,
            "SYNAP_GRPC_HOST": "127.0.0.1",
            "SYNAP_GRPC_PORT": str(self.grpc_port),
            "SYNAP_GRPC_USE_TLS": "false",
            "SYNAP_SDK_LOCAL_MODEL": "off",
        }

    def sdk(self, storage_path):
        """Return an SDK that talks only to this stand-in, with its default cache and retries."""
        config = SDKConfig(
            api_base_url=self.url,
            grpc_host="127.0.0.1",
            grpc_port=self.grpc_port,
            grpc_use_tls=False,
            storage_path=str(storage_path),
            history_search_model=None,
        )
        return MaximemSynapSDK(api_key=self.key, config=config)

    def said(self, *fields):
        """Return these fields of each stored turn; by default its role and text."""
        fields = fields or ("role", "content")
        return [tuple(message[name] for name in fields) for message in self.messages]

    def asked(self, path):
        return [body for where, body in self.requests if where.endswith(path)]

    def compact(self, conversation_id, summary, keep=0):
        """Do what the server does by itself once a conversation is long."""
        covered = len(self._conversations[conversation_id]) - keep
        self._compactions[conversation_id] = (summary, covered)

    def Listen(self, request_iterator, context):
        if self.stream == "refuse":
            context.abort(grpc.StatusCode.UNAVAILABLE, "The stand-in was told to refuse.")
        self.streams_opened += 1
        for message in request_iterator:
            if message.HasField("heartbeat_ping"):
                yield proto.StreamResponse(heartbeat_pong=proto.HeartbeatPong())
            elif message.HasField("conversation_event"):
                yield from self._answer(message.conversation_event, context)

    def _answer(self, event, context):
        mode = self.stream
        if event.event_type != "context_fetch":
            self.events.append(event)
            if mode == "complain":
                yield proto.StreamResponse(signal=proto.StreamSignal(signal_type="error"))
            if mode in ("deaf", "complain"):
                return
            with self._lock:
                if event.event_type.endswith("_message") and event.event_id not in self._event_ids:
                    self._event_ids.add(event.event_id)
                    names = ("conversation_id", "role", "content", "user_id", "customer_id")
                    self._store({name: getattr(event, name) or None for name in names}, "stream")
            if mode == "cut":
                self.stream = "refuse"
                context.abort(grpc.StatusCode.UNAVAILABLE, "The stand-in was told to break.")
        while self.pushes:
            yield self.pushes.pop(0)
        if mode != "mute":
            yield proto.StreamResponse(event_ack=proto.EventAck(event_ids=[event.event_id]))

    def route(self, path, body):
        """Return the reply to a request, or None for 404."""
        routes = {
            "/api/v1/auth/whoami": self._whoami,
            WRITE: lambda body: self._store(body, "rest"),
            FETCH: self._fetch,
            "/v1/conversations/(.+)/context-for-prompt": self._context,
            "/v1/conversations/(.+)/messages": self._page,
            "/api/v1/memories/create": self._create,
            "/api/v1/memories/status/(.+)": self._status,
            "/api/v1/memories/(.+)": self._delete,
            "/v1/data/delete": self._erase,
            "/v1/context/customer/fetch": lambda _: {"context": {}},
            "/v1/telemetry/batch": lambda _: {},
        }
        with self._lock:
            for pattern, answer in routes.items():
                if match := re.fullmatch(pattern, path):
                    return answer(body, *match.groups())
        return None

    def _whoami(self, _):
        return {
            "client_id": "cli_stand_in",
            "instance_id": self.instance_id,
            "user_context_isolation": self.isolation,
        }

    def _store(self, body, via):
        turns = self._conversations[body["conversation_id"]]
        stamps = {"message_id": str(uuid.uuid4()), "timestamp": _now(), "position": len(turns) + 1}
        turns.append({**body, **stamps, "via": via})
        self.messages.append(turns[-1])
        if body["role"] == "user":
            self._learn(body, body["content"])
        return {"message_id": stamps["message_id"]}

    def _learn(self, body, text):
        id = str(uuid.uuid4())
        self.memories.append(
            {"id": id, "content": text, "owner": _owner(body), "words": _words(text)}
        )
        return id

    def _fetch(self, body):
        words = _words(" ".join(body["search_query"] or []))
        own = [m for m in self.memories if m["owner"] == _owner(body) and m["words"] & words]
        own.sort(key=lambda memory: -len(memory["words"] & words))
        facts = [{"id": m["id"], "content": m["content"]} for m in own[: body["max_results"]]]
        return {"context": {"facts": facts}}

    def _context(self, _, conversation_id):
        turns = self._conversations[conversation_id]
        summary, covered = self._compactions.get(conversation_id, (None, 0))
        return {
            "available": bool(turns),
            "context_block": summary,
            "compaction_id": summary and str(covered),
            "recent_messages": turns[covered:],
            "compacted_message_count": covered,
            "total_message_count": len(turns),
        }

    def _page(self, query, conversation_id):
        start = int(query["start"]) - 1
        return {"turns": self._conversations[conversation_id][start : start + int(query["limit"])]}

    def _create(self, body):
        return {**self._status(body, self._learn(body, body["document"])), "status": "queued"}

    def _status(self, _, id):
        ids = {"ingestion_id": id, "document_id": id, "memory_ids": [id]}
        return {**ids, "status": "completed", "queued_at": _now()}

    def _delete(self, _, id):
        before, self.memories = self.memories, [m for m in self.memories if m["id"] != id]
        return {"memory_id": id, "deleted_at": _now()} if before != self.memories else None

    def _erase(self, body):
        self.memories = [m for m in self.memories if m["owner"] != _owner(body)]
        for message in [m for m in self.messages if _owner(m) == _owner(body)]:
            self.messages.remove(message)
            self._conversations.pop(message["conversation_id"], None)
            self._compactions.pop(message["conversation_id"], None)
        return {"status": "complete"}


def _now():
    return datetime.now(UTC).isoformat()


def _owner(body):
    return body["user_id"], body["customer_id"]


def _words(text):
    return set(re.findall(r"\w{3,}", text.lower())) - {"what", "the", "and"}


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """A client that gave up is no fault here."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        stand_in, url = self.server.stand_in, urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.loads(sent) if sent else dict(parse_qsl(url.query))
        stand_in.requests.append((url.path, body))
        mode = stand_in.statuses.get(url.path, stand_in.rest)
        if mode in ("hang", "drip"):
            return self._stall(stand_in, mode)
        status = 200 if mode == "up" else mode
        reply = stand_in.route(url.path, body) if status < 300 else {"detail": "Told to fail."}
        content = b"" if status == 204 else json.dumps(reply).encode()
        self.send_response(404 if reply is None else status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return self.wfile.write(content)

    do_GET = do_DELETE = do_POST

    def _stall(self, stand_in, mode):
        self.close_connection = True
        if mode == "drip":
            self.send_response(200)
            self.send_header("Content-Length", "100000")
            self.end_headers()
        while stand_in.rest == mode and not stand_in.stopped.wait(0.05):
            if mode == "drip":
                self.wfile.write(b" ")

    def log_message(self, *_):
        pass
