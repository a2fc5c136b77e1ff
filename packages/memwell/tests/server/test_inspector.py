import os
import re
import shutil
from urllib.parse import urlencode

import pytest
from engine_helpers import say, texts
from playwright.sync_api import expect, sync_playwright
from server_helpers import Served

from integrations_common import Turn

HTML = '<img src=x onerror="document.title=1"><script>document.title=1</script> <b>kiln</b>'


@pytest.fixture(scope="module")
def browser():
    if not (
        path := shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    ):
        reason = "Chromium is not installed: `chromium` was not found"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    with sync_playwright() as playwright:
        # Chromium would otherwise look up its maker's hosts.
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=path, args=[only_loopback])


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


def sign_in(page, server, token):
    page.goto(server.url)
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Sign in").click()


def search(page, query):
    page.get_by_label("Query").fill(query)
    page.get_by_role("button", name="Search").click()


def test_a_user_reads_searches_and_forgets(page, server, token):
    memory = server.inside()
    say(memory, "I live in Porto.", "Big news! I moved to Ghent.", "I am allergic to walnuts.")
    server.inside("bob").remember("I am allergic to cats.")
    sign_in(page, server, "memwell_wrong")
    expect(page.get_by_role("alert")).to_contain_text("does not know")
    sign_in(page, server, token)

    expect(page.locator("#persona")).to_contain_text("Ghent")
    expect(page.locator("#persona")).not_to_contain_text("Porto")
    expect(page.locator("#scenes summary")).to_have_count(len(memory.scenes()))
    moved = page.locator("#facts li", has_text="Ghent")
    expect(moved.locator("blockquote")).to_have_text("Big news! I moved to Ghent.")
    expect(moved.locator("del")).to_have_text("I live in Porto.")

    search(page, "allergies")
    best = page.locator("#hits li").first
    expect(best.locator(".score")).to_have_text(f"{memory.search('allergies')[0].score:.3f}")
    assert "cats" not in page.content()
    best.get_by_text("Forget").click()
    best.get_by_role("button").click()
    expect(page.get_by_role("status")).to_contain_text("Forgotten")
    assert "walnuts" not in page.content() + repr(memory.history("c1"))

    [cookie] = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"], cookie["path"]) == (
        True,
        "Strict",
        "/inspector",
    )
    assert token not in cookie["value"] + page.content()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    page.context.add_cookies([cookie])
    assert page.reload().status == 401


def test_html_in_any_field_shows_as_text(page, server):
    memory = server.inside(HTML, tenant_id=HTML)
    memory.remember(HTML, speaker=HTML)
    memory.record([Turn("user", f"I am a potter. {HTML}", HTML)], conversation_id=HTML)
    memory.flush()
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    sign_in(page, server, server.token())
    page.get_by_label("User").fill(HTML)
    page.get_by_label("Tenant").fill(HTML)
    page.get_by_role("button", name="Open").click()
    search(page, HTML)
    expect(page.locator("#hits .said").first).to_contain_text(HTML)
    expect(page.locator("#facts .said").last).to_have_text(HTML)
    expect(page.locator("img, script, b")).to_have_count(0)
    assert all(url.startswith(server.url) for url in requested)
    assert "default-src 'none'" in page.reload().headers["content-security-policy"]


def test_a_page_on_another_port_cannot_forget(page, server, token, tmp_path):
    fact = server.inside().remember("I keep bees.")
    sign_in(page, server, token)
    csrf = page.locator("[name=csrf]").first.input_value()
    # The same site, so the browser does send the cookie.
    with Served(f"sqlite:///{tmp_path / 'other.db'}") as other:
        page.goto(f"{other.url}/health")
        page.set_content(
            f'<form method="post" action="{server.url}/inspector/forget">'
            f'<input name="csrf" value="{csrf}"><button name="id" value="{fact.id}">Go</button>'
        )
        page.get_by_role("button").click()
        expect(page.locator("body")).to_contain_text("another origin")
    assert texts(server.inside().facts()) == ["I keep bees."]


def test_a_session_reaches_only_its_user_and_ends_with_its_token(server, token):
    mine, bobs = (server.inside(user).remember(f"I am {user}.") for user in ("alice", "bob"))
    shown = server.http.post("/inspector/sign-in", data={"token": token}, follow_redirects=True)
    csrf = re.search(r'name="csrf" value="(.+?)"', shown.text)[1]

    def forget(fact, csrf, **view):
        form = {"id": fact.id, "csrf": csrf}
        return server.http.post("/inspector/forget", params=view, data=form).status_code

    assert server.http.get("/inspector/?user=bob").status_code == 403
    assert [forget(bobs, csrf, user="bob"), forget(bobs, csrf)] == [403, 303]
    assert [forget(mine, ""), forget(mine, "é")] == [403, 403]
    assert server.http.post(
        "/v1/facts", headers={"Cookie": shown.request.headers["cookie"]}
    ).is_error
    server.revoke(token)
    assert [server.http.get("/inspector/").status_code, forget(mine, csrf)] == [401, 401]
    assert server.inside("alice").facts()
    assert server.inside("bob").facts()


def test_pages_show_each_fact_once(server, token):
    for number in range(60):
        server.inside().remember(f"Crate {number} is packed.", speaker=f"packer {number}")
    server.http.post("/inspector/sign-in", data={"token": token})
    shown = [server.http.get(f"/inspector/?{urlencode({'page': n})}").text for n in ("x", 2)]
    facts = "".join(text.partition('id="facts"')[2].partition("</section>")[0] for text in shown)
    assert sorted(map(int, re.findall(r"Crate (\d+)", facts))) == list(range(60))
    assert 'href="?page=2"' in shown[0]
