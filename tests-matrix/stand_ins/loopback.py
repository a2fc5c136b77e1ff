"""The HTTP server that the stand-ins share."""

import threading
from http.server import ThreadingHTTPServer


class Loopback:
    """Serves inside a `with` block. The handler finds this object at `server.stand_in`."""

    def __init__(self, handler):
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self._server.stand_in = self
        self._server.handle_error = lambda *_: None  # a client that gave up is no fault here
        self.base_url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
