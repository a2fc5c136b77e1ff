import socket
import subprocess
import threading

import httpx
import uvicorn
from engine_helpers import open_memory

from integrations_common import connect
from integrations_common.contract.types import Scope
from integrations_common.testing.fixtures import eventually
from memwell.server.app import create_app
from memwell.store import tokens


class Served:
    """The server on a thread of this process, so that its logged faults fail the test."""

    def __init__(self, backend, **options):
        self.engine = connect(backend)
        self.app = create_app(self.engine, **options)
        self.port = 0

    def __enter__(self):
        self.start()
        self.http = httpx.Client(base_url=self.url, timeout=60, verify=False)
        return self

    def __exit__(self, *_):
        self.http.close()
        self.stop()
        self.engine.close()

    def start(self):
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        config = uvicorn.Config(self.app, log_config=None, lifespan="off", ws="none")
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        eventually(lambda: self._server.started)

    def stop(self):
        self._server.should_exit = self._server.force_exit = True
        self._thread.join()

    def token(self, user_id=None, tenant_id=None, shared=()):
        """Make a user's token or, with no user, a service's."""
        return tokens.create(self.engine.db, user_id and Scope(user_id, tenant_id), shared=shared)

    def revoke(self, token):
        assert tokens.revoke(self.engine.db, token)

    def url_with(self, token):
        return self.url.replace("://", f"://{token}@")

    def client(self, user_id="alice", **options):
        """A `Memory` that goes over HTTP."""
        return open_memory(self.url_with(self.token(user_id)), user_id, **options)

    def inside(self, user_id="alice", **options):
        """A `Memory` on the server's own store."""
        return open_memory(self.engine, user_id, **options)

    def post(self, path, token, body=None, headers=None, **request):
        return self.http.post(path, json=body, headers=bearer(token) | (headers or {}), **request)


def bearer(token):
    return {"Authorization": f"Bearer {token}"} if token else {}


def workers_of(server):
    command = ["pgrep", "-P", str(server.process.pid), "-f", "spawn_main"]
    return [int(pid) for pid in subprocess.run(command, capture_output=True).stdout.split()]
