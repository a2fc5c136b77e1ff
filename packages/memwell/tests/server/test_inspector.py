"""The inspector's jobs, each in a real browser."""

import pytest
from engine_helpers import bytes_in, say, texts
from inspector_helpers import follow, press, recall, says, shown, sign_in, tab
from playwright.sync_api import expect

from integrations_common import Turn
from memwell.engine import preview

MOVED, WALNUTS, BAKER = "I moved to Ghent.", "I am allergic to walnuts.", "I work as a baker."


@pytest.fixture
def alice(page, server, token):
    """Her memory, with the browser signed in as her."""
    memory = server.inside()
    say(memory, "I live in Porto.", conversation_id="first")
    say(memory, MOVED, f"{WALNUTS} {BAKER}", flush=False)
    say(memory, "Noted: you are allergic to walnuts. Shall we bake?", role="assistant")
    server.inside("bob").remember("I am allergic to cats.")
    sign_in(page, server.url, token)
    return memory


def test_each_memory_leads_to_the_conversation_around_it(page, alice):
    def leads_to(row, text):
        follow(row, "in c1")
        expect(page.locator("#turn")).to_contain_text(text)
        assert page.locator("#turns li .tag").all_inner_texts() == ["user", "user", "assistant"]

    leads_to(page.locator("#persona li", has_text="Ghent"), MOVED)
    tab(page, "Facts")
    leads_to(page.locator("#facts li", has_text="baker"), BAKER)
    tab(page, "Recall")
    recall(page, "Shall we bake?")
    leads_to(page.locator("#hits li", has_text="Shall we bake?"), "Shall we bake?")
    tab(page, "Scenes")
    [scene] = [s for s in alice.scenes() if WALNUTS in texts(s.facts)]
    follow(page.locator("#scenes"), scene.title)
    leads_to(page.locator("#facts li", has_text=WALNUTS), WALNUTS)
    follow(page.locator("#turns .stated"), MOVED)
    assert shown(page, "#replaced") == ["I live in Porto."]


def test_a_fact_is_added_edited_pinned_and_reinstated(page, alice):
    tab(page, "Facts")
    page.get_by_label("In the user's own words").fill("I like teal.")
    press(page, "Add")
    says(page, "stored")
    page.get_by_label("New wording").fill("I like ochre.\nA lot.")
    press(page, "Save")
    says(page, "new wording")
    press(page, "Pin to the persona")
    says(page, "pinned")
    assert alice.persona().facts[0].text == "I like ochre.\nA lot."
    press(page, "Keep out of the persona")
    says(page, "kept out")
    assert "ochre" not in alice.persona().text

    tab(page, "Facts")
    page.get_by_label("Status").select_option("Ended")
    press(page, "Filter")
    follow(page.locator("#facts"), "I live in Porto.")
    assert shown(page, "#successor") == [MOVED]
    press(page, "Reinstate")
    says(page, "holds again")
    assert {"I live in Porto.", MOVED} <= set(texts(alice.facts()))


def test_forgetting_a_fact_does_what_was_shown(page, alice, tmp_path):
    before = list(alice.export())
    follow(page.locator("#facts"), f"Forget: {WALNUTS}")
    assert shown(page, "#takes")[0] == WALNUTS
    left = page.locator("#takes ins").all_inner_texts()
    assert (left, shown(page, "#leaves")) == ([BAKER, "Shall we bake?"], [BAKER])
    cut = page.locator("#takes del").all_inner_texts()
    assert [each.strip() for each in cut] == [WALNUTS, "Noted: you are allergic to walnuts."]
    assert list(alice.export()) == before
    press(page, "Delete for good")
    says(page, "Deleted.")
    assert texts(alice.history("c1")) == [MOVED, *left]
    assert b"walnuts" not in bytes_in(tmp_path)


def test_forgetting_a_hit_shows_all_its_facts_and_stops_if_they_change(page, alice):
    recall(page, "walnuts baker")
    follow(page.locator("#hits"), f"Forget: {WALNUTS} {BAKER}")
    assert shown(page, "#takes")[:2] == [WALNUTS, BAKER]
    say(alice, BAKER, conversation_id="again")
    press(page, "Delete for good")
    says(page, "Nothing was deleted")
    assert (shown(page, "#takes")[:2], shown(page, "#leaves")) == (
        [WALNUTS, f"{WALNUTS} {BAKER}"],
        [BAKER],
    )
    press(page, "Delete for good")
    says(page, "Deleted.")
    assert texts(alice.facts()) == [MOVED, BAKER]


def test_deleting_a_conversation_leaves_another_namespace_and_lifts_an_ending(page, alice, server):
    billing = server.inside(namespace="billing")
    say(billing, "My parrot is called Bixtan.")
    tab(page, "Conversations")
    assert shown(page, "#conversations") == ["c1", "c1", "first"]
    follow(page.locator("#conversations li", has_text="3 turns"), "Delete c1")
    assert shown(page, "#revived") == ["I live in Porto."]
    assert "Bixtan" not in page.content()
    press(page, "Delete for good")
    assert shown(page, "#conversations") == ["c1", "first"]
    assert texts(alice.facts()) == ["I live in Porto.", "My parrot is called Bixtan."]


def test_a_long_conversation_is_read_in_parts_and_deleted_whole(page, server, token, monkeypatch):
    monkeypatch.setattr(preview, "_MOST_STEPS", 1)
    memory, lines = server.inside(), [f"Crate {number} is packed." for number in range(70)]
    say(memory, *lines, role="tool")
    sign_in(page, server.url, token)
    recall(page, "Which crate is packed?")
    for count in (10, 40):
        expect(page.locator("#hits li")).to_have_count(count)
        follow(page, "Show more hits")
    expect(page.locator("#hits li")).to_have_count(70)
    follow(page.locator("#hits li", has_text="Crate 60 "), "in c1")
    expect(page.locator("#turn")).to_be_in_viewport()
    assert shown(page, "#turns") == lines[55:]
    follow(page, "Earlier turns")
    expect(page.locator("#turn")).to_have_count(0)
    assert shown(page, "#turns") == lines[5:55]
    follow(page, "Delete the conversation")
    expect(page.locator(".warning")).to_contain_text("first 50 turns")
    press(page, "Delete for good")
    says(page, "Deleted.")
    assert memory.history("c1") == []


def test_facts_are_filtered_and_each_is_on_one_page(page, server, token):
    for n in range(60):
        server.inside().remember(f"Crate {n} is packed.", f"packer {n}", metadata={"shelf": n})
    server.inside(namespace="billing").remember("I pay by cheque.")
    sign_in(page, server.url, token)
    tab(page, "Facts")
    page.get_by_label("Words").first.fill("PACKED crate")
    press(page, "Filter")
    expect(page.locator("#facts h2")).to_have_text("60 of 61 facts")
    seen = shown(page, "#facts")
    follow(page, "Next")
    expect(page.get_by_text("Page 2 of 2")).to_be_visible()
    assert seen + shown(page, "#facts") == [f"Crate {n} is packed." for n in range(59, -1, -1)]
    page.get_by_text("More filters").click()
    page.get_by_label("Metadata").fill('{"shelf": {"lt": 1}}')
    press(page, "Filter")
    expect(page.locator("#facts .said")).to_have_text(["Crate 0 is packed."])
    page.get_by_label("Metadata").fill("shelf=1")
    press(page, "Filter")
    expect(page.get_by_role("alert")).to_contain_text("is JSON")


def test_the_block_is_the_one_that_an_agent_gets(page, alice, server):
    say(server.inside("handbook"), "Our bread is baked without walnuts.")
    say(server.inside(namespace="support"), "My son is allergic to bread.")
    agent, message = server.inside(namespace="billing", shared=["handbook"]), "Can I eat the bread?"
    recall(page, message)
    assert page.locator("#block pre").inner_text() == alice.context(message) != ""
    assert page.locator(".score").first.inner_text() == f"{alice.search(message)[0].score:.3f}"
    assert "cats" not in page.content()
    page.get_by_text("The agent's settings").click()
    page.get_by_label("Namespace").fill("billing")
    page.get_by_label("Shared memories").fill("handbook")
    press(page, "Recall")
    expect(page.get_by_role("alert")).to_contain_text("may not read")
    page.context.clear_cookies()
    sign_in(page, page.url, server.token("alice", shared=["handbook"]))
    expect(page.locator("#block pre")).to_contain_text("handbook")
    assert page.locator("#block pre").inner_text() == agent.context(message)


def test_an_operator_finds_exports_and_erases_a_user(page, server):
    for number in range(60):
        server.inside(f"user-{number}", tenant_id="acme").record([Turn("tool", "Done.")])
    for tenant in ("acme", "other"):
        say(server.inside("samantha", tenant_id=tenant), BAKER)
    sign_in(page, server.url, server.token())
    seen = shown(page, "#users")
    follow(page, "Next")
    expect(page.get_by_text("First page")).to_be_visible()
    assert len(seen + shown(page, "#users")) == 62

    page.get_by_label("User").fill("samanhta")
    press(page, "Find")
    expect(page.get_by_role("alert")).to_have_text("No such user.")
    follow(page.locator("#users li", has_text="other"), "samantha")
    tab(page, "Export or erase")
    with page.expect_download() as download:
        follow(page, "Download the export")
    header, entry = download.value.path().read_text().splitlines()
    assert '"other"' in header
    assert BAKER in entry
    address = page.url
    page.get_by_label("cannot be undone").check()
    press(page, "Erase this user")
    says(page, "erased")
    assert page.goto(address).status == 404
    expect(page.get_by_role("alert")).to_contain_text("no such user")
    page.goto(f"{server.url}/inspector/users?find=samantha")
    expect(page.locator("h1")).to_have_text("samantha acme")
