import json
import os
import random
import stat
from pathlib import Path
from types import SimpleNamespace

import pytest

from integrations_common import Memory, Turn
from memwell.cli import main
from memwell.engine.backend import Engine


def said(*texts, **keys):
    return [{"role": "user", "content": text, **keys} for text in texts]


def numbered(*texts):
    return [turn | {"id": place} for place, turn in enumerate(said(*texts))]


@pytest.mark.parametrize("shape", [said, numbered])
def test_a_file_that_is_renamed_or_has_grown_adds_only_what_is_new(cli, shape):
    assert cli.load(*shape("yes", "tea?", "yes"))["added"] == 3
    assert cli.load(*shape("yes", "tea?", "yes"), name="renamed.jsonl")["added"] == 0
    assert cli.load(*shape("yes", "tea?", "yes", "yes"))["added"] == 1
    assert cli.load(*shape("yes", "tea?"))["added"] == 0
    assert cli.chats() == [["yes", "tea?", "yes", "yes"]]


@pytest.mark.parametrize("shape", [said, numbered])
def test_files_that_open_alike_stay_whole_and_apart(cli, shape):
    files = [["hi", "tea", "bye"], ["hi", "coffee", "bye"], ["hi", "coffee", "milk"], ["so"]]
    assert [cli.load(*shape(*texts))["added"] for texts in files] == [3, 3, 3, 1]
    assert [cli.load(*shape(*texts))["added"] for texts in files] == [0, 0, 0, 0]
    assert cli.chats() == files


def test_any_order_of_growing_files_stores_each_chat_once(cli):
    chance = random.Random(7)
    chats = {(*chance.choices("ab", k=4), f"end {number}") for number in range(12)}
    files = [chat[:length] for chat in sorted(chats) for length in (chance.randint(1, 4), 5)]
    chance.shuffle(files)
    for file in files:
        cli.load(*said(*file), options=["--no-wait"])
    assert sorted(map(tuple, cli.chats())) == sorted(chats)
    assert cli.load(*(said(*file) for file in files))["added"] == 0


def test_overlapping_logs_of_dated_turns_add_each_once(cli):
    log = [said("yes", conversation="c", at=f"2025-01-0{day}")[0] for day in (1, 2, 2, 3)]
    assert cli.load(*log[:3])["added"] == 3
    assert cli.load(*log[1:])["added"] == 1


@pytest.mark.parametrize("shape", [said, numbered])
def test_what_was_forgotten_is_not_imported_again(cli, shape):
    chat = shape("hi", "Good morning. I am allergic to walnuts.", "Zquilbert", "bye")
    cli.load(*chat)
    (conversation,) = cli.json("conversations")
    turn = cli.json("history", conversation["id"])[2]
    (fact,) = (fact for fact in cli.json("facts") if "walnuts" in fact["text"])
    cli("forget", turn["id"], fact["id"])
    assert cli.load(*chat)["added"] == 0
    assert cli.chats() == [["hi", "Good morning.", "bye"]]


def test_a_secret_is_masked_and_its_turn_is_still_known_again(cli):
    chat = numbered("Deploy with sk-" + "Zx9" * 16, "done")
    assert [cli.load(*chat)["added"] for _ in range(2)] == [2, 0]
    assert "Zx9" not in str(cli.chats())


def test_a_long_conversation_keeps_its_order_and_its_repeats(cli):
    texts = ["yes"] * 250 + [f"turn {number}" for number in range(200)]
    cli.load(*said(*texts), options=["--no-wait", "--conversation", "long"])
    assert [turn["text"] for turn in cli.json("history", "long")] == texts


def test_nothing_is_stored_if_any_file_is_bad(cli):
    Path("good.json").write_text(json.dumps(said("hello")))
    Path("bad.json").write_text("[\n{]")
    error = cli.error("import", "good.json", "bad.json", "--backend", "sqlite:///new.db")
    assert "bad.json, line 2" in error
    assert not Path("new.db").exists()


def test_an_id_that_is_taken_is_refused_before_anything_is_stored(cli):
    cli.load(*said("first", id="1", conversation="c"))
    clash = said("new", conversation="a") + said("other", id="1", conversation="c")
    Path("clash.jsonl").write_text("\n".join(map(json.dumps, clash)))
    assert "line 2: id '1' already stands for another turn" in cli.error("import", "clash.jsonl")
    assert cli.chats() == [["first"]]


def test_a_longer_text_does_not_pass_for_a_stored_one(cli):
    assert [cli.load(*numbered("hi", last))["added"] for last in ("tea", "steak")] == [2, 2]
    cli.load(*said("yes", id="1", conversation="c"))
    Path("edited.json").write_text(json.dumps(said("yes, at noon", id="1", conversation="c")))
    assert "already stands for another turn" in cli.error("import", "edited.json")


def test_standard_input_is_read(cli):
    cli("import", "-", input=json.dumps(said("piped")))
    assert cli.chats() == [["piped"]]


def test_an_export_restores_the_same_history_facts_and_recall(cli, url):
    memory = Memory("alice", tenant_id="acme", on_error="raise")
    texts = ["I live in Porto.", "我每周六去苏州学陶艺\u2028", "I keep bees.", "I moved to Ghent."]
    memory.record(
        Turn("user", text, f"t{day}", at=f"2025-01-0{day}", metadata={"day": day})
        for day, text in enumerate(texts, 1)
    )
    memory.remember("My bike is teal.")
    memory.forget("t3")
    memory.flush()
    Memory("bob", on_error="raise").remember("Only Bob knows this.")
    who = ("--user", "alice", "--tenant", "acme")

    cli("export", "alice.jsonl", *who)
    exported = Path("alice.jsonl").read_text()
    assert len(exported.splitlines()) == 6
    assert "bees" not in exported and "Bob" not in exported
    assert stat.S_IMODE(Path("alice.jsonl").stat().st_mode) == 0o600
    assert [cli.json("import", "alice.jsonl", "-b", url)["added"] for _ in range(2)] == [5, 0]

    for call in (
        ["history"],
        ["facts", "--all"],
        ["recall", "Where do I live?"],
        ["recall", "陶艺"],
    ):
        assert cli.json(*call, *who, "-b", url) == cli.json(*call, *who) != []
    assert cli("export", *who, "-b", url).stdout == exported


def test_an_export_goes_to_the_user_who_is_named(cli):
    cli("remember", "I keep bees.", "--user", "alice")
    cli("import", "-", "--user", "bob", input=cli("export", "--user", "alice").stdout)
    assert [fact["text"] for fact in cli.json("facts", "--user", "bob")] == ["I keep bees."]


@pytest.mark.parametrize("variable", ["MEMWELL_USER", "MEMWELL_TENANT"])
def test_a_variable_does_not_send_an_export_to_someone_else(cli, monkeypatch, variable):
    cli("remember", "I keep bees.", "--user", "alice")
    cli("export", "alice.jsonl", "--user", "alice")
    monkeypatch.setenv(variable, "other")
    assert f"{variable} is 'other'" in cli.error("import", "alice.jsonl")
    named = ("--user", "other", "--tenant", "other")
    assert cli.json("import", "alice.jsonl", *named)["added"] == 1


def test_an_export_never_spoils_a_file(cli, private_home):
    cli("remember", "I keep bees.")
    Path("old.jsonl").write_text("precious")
    assert "--force" in cli.error("export", "old.jsonl")
    assert "Nothing is kept" in cli.error("export", "old.jsonl", "--force", "--user", "typo")
    assert "the memory itself" in cli.error("export", str(private_home / "memory.db"), "--force")
    assert "Cannot write" in cli.error("export", "no/such/folder.jsonl")
    assert Path("old.jsonl").read_text() == "precious"
    cli("export", "old.jsonl", "--force")
    assert "bees" in Path("old.jsonl").read_text()
    assert [path.name for path in Path().iterdir()] == ["old.jsonl"]


def test_a_backend_behind_the_outbox_is_sent_only_what_it_lacks(cli, monkeypatch):
    monkeypatch.setattr(Engine, "queued", True)
    assert cli.load(*said("hi", "tea"))["added"] == 2
    assert cli.load(*said("hi", "tea", "bye"))["added"] == 1


def test_arguments_are_not_expanded_on_windows(cli, monkeypatch):
    text = "My tools are in $HOME."
    monkeypatch.setattr("click.core.os", SimpleNamespace(**{**vars(os), "name": "nt"}))
    monkeypatch.setattr("sys.argv", ["memwell", "remember", text])
    main(standalone_mode=False)
    assert [fact["text"] for fact in cli.json("facts")] == [text]
