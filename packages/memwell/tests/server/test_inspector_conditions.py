"""The inspector under poor conditions: small screens, proxies, faults and odd text."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from engine_helpers import say, texts
from inspector_helpers import follow, press, recall, says, shown, sign_in, tab
from playwright.sync_api import expect
from server_helpers import Served

from integrations_common import BackendUnavailable, Turn
from memwell.background.indexing import Indexing
from memwell.engine.backend import Engine
from memwell.server import sessions

HTML = '<img src=x onerror="document.title=1"><script>document.title=1</script> <b>kiln</b>'


@pytest.fixture
def proxied(server):
    """The server's address behind a proxy that strips a path prefix, and passes `Host` on."""

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith("/tools/memory/"):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            url, headers = server.url + self.path.removeprefix("/tools/memory"), dict(self.headers)
            reply = httpx.request(self.command, url, headers=headers, content=body, verify=False)
            self.send_response_only(reply.status_code)
            for name, value in reply.headers.multi_items():
                self.send_header(name, value)
            self.end_headers()
            return self.wfile.write(reply.content)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}/tools/memory"
        proxy.shutdown()


def test_every_page_fits_320_px_behind_a_prefix_and_shows_html_as_text(page, server, proxied):
    odd = HTML + "x" * 80
    memory = server.inside(odd, tenant_id=odd, namespace=odd)
    memory.remember(HTML, speaker=odd, metadata={odd: odd})
    memory.record([Turn("user", f"I am a potter. {odd}", odd)], conversation_id=odd)
    memory.flush()
    replies = []
    page.set_viewport_size({"width": 320, "height": 640})
    sign_in(page, f"{proxied}/inspector", server.token())
    expect(page.locator("#users")).to_be_visible()
    page.on("response", replies.append)
    follow(page.locator("#users"), "kiln")
    recall(page, HTML)
    expect(page.locator("#hits .said").first).to_contain_text(HTML)
    waiting, seen = [page.url], set()
    while waiting:  # one page of each kind, and for each kind of deletion
        address = waiting.pop()
        kind = (address.partition("?")[0].partition("#")[0], "conversation=" in address)
        if kind not in seen and not kind[0].endswith(("export", ".json")):
            seen.add(kind)
            page.goto(address)
            assert page.evaluate("document.documentElement.scrollWidth") <= 320, address
            assert page.locator("img, script, b").count() == 0
            waiting += page.evaluate("[...document.links].map(link => link.href)")
    assert len(seen) == 13
    assert all(reply.status < 400 and reply.url.startswith(proxied) for reply in replies)
    assert "default-src 'none'" in page.reload().headers["content-security-policy"]
    assert [cookie["path"] for cookie in page.context.cookies()] == ["/tools/memory/inspector"]
    assert page.goto(f"{proxied}/inspector/no/such").status == 404
    follow(page, "first page")
    expect(page.locator("#users")).to_be_visible()


def test_a_fact_is_forgotten_by_keyboard_alone(page, server, token):
    def go_to(text):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.innerText") == text:
                return page.keyboard.press("Enter")
        pytest.fail(f"The keyboard does not reach {text}")

    server.inside().remember("I keep bees.")
    page.goto(server.url)
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type(f"{token}\n")
    expect(page.locator("#facts")).to_be_visible()
    go_to("Skip to the content")
    go_to("Forget…")
    expect(page.locator("#takes")).to_be_visible()
    go_to("Delete for good")
    says(page, "Deleted.")
    assert server.inside().facts() == []


def test_an_ended_sign_in_says_so_and_returns(page, server, token):
    fact = server.inside().remember("I like teal.")
    sign_in(page, server.url, "memwell_wrong")
    expect(page.get_by_role("alert")).to_contain_text("does not know")
    sign_in(page, server.url, token)
    follow(page.locator("#facts"), "I like teal.")
    expect(page.locator("#fact")).to_be_visible()
    address = page.url
    for act in (page.reload, lambda: press(page, "Pin to the persona")):
        [cookie] = page.context.cookies()
        sessions.Sessions(server.engine.db).end(cookie["value"])
        act()
        expect(page.get_by_role("alert")).to_contain_text("Your sign-in has ended")
        page.get_by_label("Token").fill(token)
        press(page, "Sign in")
        expect(page.locator("#fact")).to_be_visible()
        assert page.url == address
    assert not server.inside().get(fact.id).pinned

    [cookie] = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict")
    assert token not in cookie["value"] + page.content()
    press(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    page.context.add_cookies([cookie])
    assert page.reload().status == 401
    elsewhere = server.http.post("/inspector/sign-in", data={"token": token, "back": "//127.0.0.1"})
    assert elsewhere.headers["location"] == "./"


def test_a_form_that_is_sent_twice_acts_once(page, server, token):
    def twice(name):
        """A browser may drop a double click's first request, so both are sent for certain."""
        button = page.get_by_role("button", name=name, exact=True)
        url, form = button.evaluate(
            "b => [new URL(b.form.getAttribute('action'), location).href,"
            " Object.fromEntries(new FormData(b.form, b))]"
        )
        cookies = {"Cookie": "{name}={value}".format_map(page.context.cookies()[0])}
        with ThreadPoolExecutor() as pool:
            sent = pool.map(lambda _: server.http.post(url, data=form, headers=cookies), "ab")
            assert [reply.status_code for reply in sent] == [303, 303]
        button.dblclick()

    memory = server.inside()
    sign_in(page, server.url, token)
    tab(page, "Facts")
    page.get_by_label("In the user's own words").fill("I like teal.")
    twice("Add")
    page.get_by_label("New wording").fill("I like ochre.")
    twice("Save")
    says(page, "new wording")
    assert [entry.turn.text for entry in memory.export()] == ["I like teal.", "I like ochre."]
    follow(page, "Forget")
    twice("Delete for good")
    says(page, "Deleted already")
    assert memory.facts() == []


def test_it_says_what_is_missing_or_waiting_and_errors_are_pages(page, server, token, monkeypatch):
    monkeypatch.setattr(Indexing, "run", lambda *_: False)
    monkeypatch.setattr(Engine, "model_ready", False)
    say(server.inside(), "I keep bees.", flush=False)
    sign_in(page, f"{server.url}/inspector/conversations", token)
    expect(page.locator("#model")).to_contain_text("memwell doctor")
    expect(page.locator("#waiting")).to_contain_text("1 turn")
    assert shown(page, "#conversations") == ["c1"]
    wrong = ("fact?id=x", "conversation?id=x", "scene", "forget", "facts?since=x", "users", "erase")
    for path in (*(f"inspector/{each}" for each in wrong), "nowhere"):
        assert page.goto(f"{server.url}/{path}").status in (400, 403, 404, 405), path
        expect(page.get_by_role("alert")).to_be_visible()
    large = server.http.post("/inspector/add", data={"text": "x" * 70_000})
    assert (large.status_code, large.text[:15]) == (413, "<!doctype html>")


@pytest.mark.expects_faults
def test_an_outage_is_a_page(page, server, token, monkeypatch):
    def down(*_):
        raise BackendUnavailable("The disk is gone.")

    monkeypatch.setattr(Engine, "persona", down)
    sign_in(page, server.url, token)
    expect(page.get_by_role("alert")).to_contain_text("cannot use its store")


def test_a_page_on_another_port_cannot_forget(page, server, token, tmp_path):
    fact = server.inside().remember("I keep bees.")
    sign_in(page, server.url, token)
    follow(page, "Forget")
    expect(page.locator("#takes")).to_be_visible()
    digest = page.locator("[name=shown]").input_value()
    csrf = page.locator("[name=csrf]").first.input_value()
    # The same site, so the browser does send the cookie.
    with Served(f"sqlite:///{tmp_path / 'other.db'}") as other:
        page.goto(f"{other.url}/health")
        page.set_content(
            f'<form method="post" action="{server.url}/inspector/forget?id={fact.id}">'
            f'<input name="csrf" value="{csrf}"><button name="shown" value="{digest}">Go</button>'
        )
        page.get_by_role("button").click()
        expect(page.locator("body")).to_contain_text("another origin")
    assert texts(server.inside().facts()) == ["I keep bees."]


def test_a_session_reaches_only_its_user_and_ends_with_its_token(server, token):
    mine, bobs = (server.inside(user).remember(f"I am {user}.") for user in ("alice", "bob"))
    first = server.http.post("/inspector/sign-in", data={"token": token}, follow_redirects=True)
    csrf = re.search(r'name="csrf" value="(.+?)"', first.text)[1]

    def forget(fact, csrf, **view):
        view["id"] = fact.id
        asked = server.http.get("/inspector/forget", params=view).text
        form = {"csrf": csrf, "shown": re.findall(r'name="shown" value="(.+?)"', asked)}
        return server.http.post("/inspector/forget", params=view, data=form).status_code

    assert server.http.get("/inspector/?user=bob").status_code == 403
    assert [forget(bobs, csrf, user="bob"), forget(bobs, csrf)] == [403, 303]
    assert [forget(mine, ""), forget(mine, "é")] == [403, 403]
    assert server.http.post(
        "/v1/facts", headers={"Cookie": first.request.headers["cookie"]}
    ).is_error
    server.revoke(token)
    assert [server.http.get("/inspector/").status_code, forget(mine, csrf)] == [401, 401]
    assert server.inside("alice").facts()
    assert server.inside("bob").facts()
