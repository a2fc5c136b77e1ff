import json
import os
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from integrations_common._runtime.http import JsonService
from integrations_common._runtime.proxies import transport_for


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


@pytest.fixture
def echo(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("scheme", ["socks5", "socks", "http"])
def test_no_proxy_setting_breaks_a_loopback_request(echo, scheme, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", echo.replace("http", scheme))
    monkeypatch.setenv("NO_PROXY", "fd00::/8,[::1],.internal")
    with closing(JsonService("echo", echo, {})) as service:
        assert service.call("GET", "/a") == ["/a", None]


def test_another_host_goes_through_the_proxy(echo, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", echo)
    monkeypatch.setenv("NO_PROXY", "fd00::/8")
    with closing(JsonService("echo", "http://service.invalid", {})) as service:
        assert service.call("GET", "/a") == ["http://service.invalid/a", None]


@pytest.mark.parametrize(
    ("host", "pool"),
    [
        ("[fd00::7]", "ConnectionPool"),
        ("10.1.2.3:8420", "ConnectionPool"),
        ("db.corp.invalid", "ConnectionPool"),
        ("localhost", "ConnectionPool"),
        ("192.0.2.1", "SOCKSProxy"),
        ("corp.invalid.example", "SOCKSProxy"),
    ],
)
def test_no_proxy_takes_names_and_ranges(echo, host, pool, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", echo.replace("http", "socks5"))
    monkeypatch.setenv("NO_PROXY", "fd00::/8, 10.0.0.0/8, .corp.invalid")
    with transport_for(httpx.URL(f"https://{host}")) as transport:  # it connects to nothing yet
        assert type(transport._pool).__name__ == pool
