import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from integrations_common._runtime.http import JsonService


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Set-Cookie", "user=alice; Path=/")
        self.end_headers()
        self.wfile.write(json.dumps([self.path, self.headers["Cookie"]]).encode())


@pytest.mark.parametrize("prefix", ["/api", "/api/"])
def test_a_path_goes_under_the_prefix_and_no_cookie_comes_back(prefix, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:1")  # which loopback must not go through
    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        service = JsonService("echo", f"http://127.0.0.1:{server.server_port}{prefix}", {})
        assert service.call("GET", "/a%2Fb", params={"page": 2}) == ["/api/a%2Fb?page=2", None]
        assert service.call("GET", "a%2Fb") == ["/api/a%2Fb", None]
        service.close()
        server.shutdown()
