"""What a session is given and what is kept, by Claude Code's documented events."""

import json
from datetime import UTC, datetime

import pytest
from helpers import AGAIN, FIX, PROBLEM, RULE, Session, git, repository

from integrations_common import Entry, Memory, Turn
from integrations_common.adapter import Mention
from memwell_coding_agents.hook import responding
from memwell_coding_agents.hook.events import TURN_CHARACTERS, parse


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "shop")


@pytest.fixture
def other(tmp_path):
    return repository(tmp_path / "other")


def test_a_fix_reaches_another_worktree_once_and_no_other_repository(shop, other, tmp_path):
    first = Session(shop)
    assert first.start() + first.say(PROBLEM, FIX) == ""
    assert first.said == [PROBLEM, FIX]
    assert first.say(AGAIN) == ""  # the model still sees it
    git(shop, "worktree", "add", tmp_path / "hotfix")
    later = Session(tmp_path / "hotfix")
    assert later.say("Rename the colour of the footer.") == ""
    assert "keepalive to 75" in later.say(AGAIN)
    assert "keepalive" not in later.say("And why did the upload test get ECONNRESET?")
    later.start("compact")
    assert "keepalive to 75" in later.say("Why did the upload test get ECONNRESET?")
    assert Session(other).say(AGAIN) == ""


def test_of_other_chats_only_the_persona_comes_and_they_crowd_nothing_out(shop):
    Session(shop).say(PROBLEM, FIX)
    Session(shop).memory.remember("The ECONNRESET ticket for the upload test is OPS-77.")
    chats = Memory("default")
    chats.pin(chats.remember("My name is Ana.").id)
    for number in range(20):
        text = (
            f"Last time my upload test got ECONNRESET again, private trick {number * 37} fixed it."
        )
        chats.record([Turn("user", text)], f"private {number}")
    chats.flush()
    session = Session(shop)
    assert "My name is Ana." in session.start()
    given = session.say(AGAIN)
    assert ("keepalive" in given, "private" in given, "Ana" in given) == (True, False, False)
    assert "OPS-77" in Session(shop).say("Which ticket is it, OPS something?")


def test_a_rule_is_given_at_the_start_and_again_only_after_a_compaction(shop):
    Session(shop).say(f"Fix the footer. {RULE}")
    session = Session(shop)
    assert RULE in session.start()
    assert RULE not in session.say("Can you edit the generated client?")
    assert session.start("resume") == ""
    assert RULE in session.start("compact")
    assert RULE not in session.say("Should I never edit the generated client?")
    unstarted = Session(shop)  # as when the hook is installed in the middle of a session
    assert unstarted.say("Edit the generated client.").count(RULE) == 1
    assert RULE not in unstarted.say("Go on with the generated client.")


def test_a_rule_crosses_repositories_only_if_stated_for_all(shop, other):
    told = Session(shop)
    told.say("In all my projects, never add emoji to commit messages. Always use pnpm.")
    told.say("Never install packages globally.")
    told.say("The password page is broken in all my projects.")
    told.say("bump lodash in all my projects")
    given = Session(other).start()
    assert "never add emoji" in given
    assert [word for word in ("pnpm", "globally", "password", "lodash") if word in given] == []
    assert Session(shop).start().count("emoji") == 1


def test_one_off_orders_are_neither_rules_nor_recalled(shop):
    told = Session(shop)
    for order in ("don't commit yet", "ask me before you delete any of these files"):
        told.say(order)
    session = Session(shop)
    assert session.start() == ""
    assert "commit yet" not in session.say("What did I say about whether to commit yet?")


def test_a_one_off_order_does_not_come_back_in_the_persona(shop):
    memory, order = Session(shop).memory, "keep the old name for now"
    for kind, text in {"name": order, "home": "I live in Porto."}.items():
        mention = Mention("", 0, len(text), "identity", kind=kind, standing=80)
        turn = Turn("user", text, kind, at=datetime.now(UTC))
        memory.restore([Entry("turn", "old", turn, None, (mention,), memory.scope.namespace)])
    assert order in [fact.text for fact in memory.persona().facts]
    given = Session(shop).start()
    assert (order in given, "Porto" in given) == (False, True)


def test_a_rule_that_the_classifier_misses_is_a_fact_like_any_other(shop, monkeypatch):
    monkeypatch.setattr("memwell.facts.extract.statements.stretches", lambda *_: [])
    told = Session(shop)
    told.say(f"Fix the footer. {RULE}")
    [fact] = told.memory.facts()
    assert (fact.text, fact.source) == (RULE, "user")
    assert Memory("copy").restore(told.memory.export()) == 2
    told.memory.withhold(fact.id)
    told.say("Now the header.")
    assert Session(shop).start() == ""
    told.memory.forget(told.memory.reinstate(fact.id).id)
    told.say("Now the menu.")
    assert told.memory.facts(include_withheld=True) == []


def test_many_rules_stay_within_what_the_hosts_take(shop):
    memory = Session(shop).memory
    for number in range(30):
        memory.remember(f"Never edit {f'folder{number}/' * 18} by hand.")
    assert 4000 < len(Session(shop).start().encode()) <= 4500


def test_an_erase_leaves_no_state(shop, private_home):
    Session(shop).say(RULE)
    session = Session(shop)
    assert RULE in session.start()
    session.memory.erase()
    left = b"".join(file.read_bytes() for file in private_home.rglob("*") if file.is_file())
    assert [mark for mark in (session.id, "generated", str(shop)) if mark.encode() in left] == []
    Session(shop).say(RULE)
    assert RULE in session.start("resume")


def test_gemini_is_given_the_rules_again_when_it_may_have_lost_them(shop, monkeypatch):
    Session(shop).say(RULE)
    session = Session(shop)
    monkeypatch.setenv("GEMINI_SESSION_ID", session.id)
    monkeypatch.setattr(responding, "_UNANNOUNCED_TURNS", 4)

    def is_given():
        return RULE in session.send("BeforeAgent", prompt="Go on with the footer.")

    assert RULE in session.start()
    session.send("PreCompress", trigger="auto")
    session.send("AfterAgent", prompt="Go on.", prompt_response="[no response text]")
    assert (is_given(), session.said) == (False, ["Go on with the footer."])
    session.send("PreCompress", trigger="manual")
    assert [is_given() for _ in range(5)] == [True, False, False, True, False]
    assert RULE in session.start("resume")


def test_only_what_a_person_typed_and_the_final_reply_are_kept(shop, private_home):
    session, key = Session(shop), "sk-" + "Zx9" * 16
    session.say("<task-notification>Always deploy on Fridays.</task-notification>", None)
    session.send("UserPromptSubmit", prompt="Always deploy on Fridays.", agent_id="a1")
    session.send("PostToolUse", tool_response="Always deploy on Fridays.")
    for _ in range(2):  # set up both for the user and for the project
        session.send("UserPromptSubmit", prompt=f"Use {key} now.", prompt_id="p1")
    session.say("yes", f"I used {key}.")
    session.say("yes")
    assert [text.split()[0] for text in session.said] == ["Use", "yes", "I", "yes", "Done."]
    assert not any(b"Zx9Zx9" in file.read_bytes() for file in private_home.iterdir())


def test_a_long_prompt_keeps_its_ends_and_no_half_of_a_secret(shop):
    before = "log " * (TURN_CHARACTERS // 8 - 4)
    prompt = f"{before} sk-{'Zx9' * 16} {'log ' * 50_000}Why?"
    text = parse(Session(shop).event("UserPromptSubmit", prompt=prompt)).text
    assert (len(text), text[-4:], "Zx9" in text) == (TURN_CHARACTERS, "Why?", False)


def test_claude_codes_project_outranks_the_folder_that_the_model_went_to(shop, other, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(shop))
    Session(other).say(RULE)
    assert {entry.namespace for entry in Memory("default").export()} == {str(shop)}


@pytest.mark.parametrize("transcript", [None, "/home/.codex/sessions/rollout-2026-01-02.jsonl"])
def test_codex_ignores_the_project_of_a_claude_code_above_it(shop, other, monkeypatch, transcript):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(shop))
    assert parse(Session(other).event("SessionStart", transcript_path=transcript)).folder == other


@pytest.mark.parametrize(
    ("prompt", "typed"),
    [
        ("<hook_context>a\nb</hook_context>\n\nFix it.", "Fix it."),
        ("<ide_selection>x = 1</ide_selection>Fix <b>it</b>.", "Fix <b>it</b>."),
        ("Fix it.\n<system-reminder>a</system-reminder><stdin>\nlog</stdin>", "Fix it."),
        ("What does <system-reminder> mean?", "What does <system-reminder> mean?"),
        ("# Context from my IDE setup:\nx\n## My request for Codex:\nFix it.", "Fix it."),
        ("Fix @a\n--- Content from referenced files ---\nx\n--- End of content ---", "Fix @a"),
    ],
)
def test_the_hosts_additions_are_cut_from_a_prompt(prompt, typed):
    event = {"hook_event_name": "BeforeAgent", "session_id": "s", "cwd": "/", "prompt": prompt}
    assert parse(json.dumps(event).encode()).text == typed
