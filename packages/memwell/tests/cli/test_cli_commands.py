from datetime import UTC, datetime
from pathlib import Path

import pytest

from integrations_common import BackendUnavailable, Memory, Turn, connect
from integrations_common._outbox.queue import Outbox
from integrations_common.contract.types import Batch, Scope
from memwell.engine.backend import Engine

READS = [
    ["recall", "bees"],
    ["context", "bees"],
    ["facts"],
    ["persona"],
    ["scenes"],
    ["conversations"],
    ["history"],
]
BATCH = Batch("c", (Turn("user", "I keep bees.", "t"),), datetime(2025, 1, 1, tzinfo=UTC))


@pytest.mark.parametrize("call", READS, ids=" ".join)
def test_each_reading_command_shows_one_users_memory(cli, call, monkeypatch):
    memory = Memory("alice", on_error="raise")
    memory.record([Turn("user", "I am allergic to bees."), Turn("user", "Bees stung me twice.")])
    memory.flush()
    expected = "default" if call == ["conversations"] else "bees"
    assert expected in cli(*call, "--user", "alice").stdout.lower()
    assert cli(*call, "--user", "alice", "--tenant", "acme").stdout == ""
    assert "for user 'default'. Name another with --user" in cli(*call).stderr
    monkeypatch.setenv("MEMWELL_USER", "alice")
    assert expected in str(cli.json(*call)).lower()


@pytest.mark.parametrize(
    "call", [*READS, ["export"], ["flush"], ["doctor"], ["forget", "x"], ["erase", "-yu", "a"]]
)
def test_a_mistyped_path_is_an_error_and_leaves_nothing_behind(cli, call):
    result = cli(*call, "-b", "sqlite:///typo/m.db", status=1)
    assert "no memory file" in result.stdout + result.stderr
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--user", " "], "user_id is blank"),
        (["--backend", "redis://127.0.0.1", "--user", "a"], "Unknown backend URL scheme"),
        (["--backend", "memory.db"], "has no scheme"),
        (["--backend", "sqlite:///junk.db"], "corrupt"),
        (["--backend", "postgresql://127.0.0.1:1/shared"], "pass --user"),
    ],
)
def test_a_mistake_gets_a_line_that_names_the_cause(cli, options, cause):
    Path("junk.db").write_text("not a database " * 100)
    assert cause in cli.error("remember", "I keep bees.", *options)


@pytest.mark.expects_faults
@pytest.mark.parametrize("command", ["recall", "context"])
def test_an_outage_is_not_passed_off_as_finding_nothing(cli, command, monkeypatch):
    def down(*_):
        raise BackendUnavailable("The disk is gone.")

    monkeypatch.setattr(Engine, "recall", down)
    assert "Error: The disk is gone." in cli.error(command, "bees")


def test_stored_text_cannot_drive_the_terminal(cli):
    text = "bees [bold]:smile:[/x] \x1b]0;title\x07 \x9b2J \u202eevil\rgone"
    Memory("default", on_error="raise").record([Turn("user", text, speaker="\x1b[31m")])
    for call in (["history"], ["recall", "bees"]):
        shown = cli(*call).stdout
        assert r"bees [bold]:smile:[/x] \x1b]0;title\x07 \x9b2J \u202eevil\rgone" in shown
        assert r"\x1b[31m" in shown
    assert cli.json("history")[0]["text"] == text


def test_a_remembered_fact_supersedes_an_older_one_at_once(cli):
    cli("remember", "I live in Porto.")
    cli("remember", "I", "moved", "to", "Ghent.")
    assert "Porto" not in cli("facts").stdout
    assert "I live in Porto. [superseded" in cli("facts", "--all").stdout


def test_forget_takes_a_shown_id_and_clears_the_bytes(cli, private_home):
    cli("remember", "My ferret is called Zquilbert.")
    id = cli("recall", "ferret", "--ids").stdout.splitlines()[1].split()[0]
    assert cli.json("forget", id, "nope", status=1) == {"forgotten": [id], "unknown": ["nope"]}
    assert not any(b"Zquilbert" in path.read_bytes() for path in private_home.iterdir())


def test_erase_needs_a_name_and_consent(cli):
    for user in ("alice", "default"):
        cli("remember", "I keep bees.", "--user", user)
    assert "Name the user" in cli.error("erase", "--yes", status=2)
    for answer in ("n\n", ""):
        cli("erase", "--user", "alice", input=answer, status=1)
    assert "Nothing was stored" in cli("erase", "--user", "alcie", "--yes").stdout
    assert cli.json("facts", "--user", "alice")
    assert "Erased user 'alice'" in cli("erase", "--user", "alice", input="y\n").stdout
    assert not cli.json("facts", "--user", "alice")
    assert cli.json("facts")


def own_outbox():
    backend = connect()
    return Outbox(backend.outbox_file(), backend.destination, backend.name)


def test_flush_covers_everyone_who_waits(cli):
    for scope in (Scope("alice"), Scope("bob", "acme")):
        own_outbox().put(scope, BATCH, deduplicate=False)
    assert [scope["user_id"] for scope in cli.json("flush")["flushed"]] == ["alice", "bob"]
    assert cli.json("doctor")["outbox"] == []
    assert cli.json("facts", "--user", "bob", "--tenant", "acme")


def test_doctor_lists_waiting_turns_that_can_be_delivered_as_no_problem(cli):
    for scope in (Scope("alice"), Scope("bob", "acme")):
        own_outbox().put(scope, BATCH, deduplicate=False)
    assert [row["state"] for row in cli.json("doctor")["outbox"]] == ["waiting"] * 2


def test_a_refused_write_is_a_problem_until_it_is_retried(cli):
    outbox, alice = own_outbox(), Scope("alice")
    outbox.put(alice, BATCH, deduplicate=False)
    outbox.set_aside(alice, *outbox.oldest(alice), "over quota")
    cli("flush")
    assert "refused 1 turn of user 'alice' (over quota)" in cli("doctor", status=1).stdout
    cli("flush", "--retry-refused")
    assert "No problems found" in cli("doctor").stdout
    assert cli.json("history", "c", "--user", "alice")


def test_doctor_reports_writes_that_wait_for_another_service(cli, private_home):
    Outbox(private_home / "outbox.db", "account", "a service").put(
        Scope("a"), BATCH, deduplicate=False
    )
    report = cli.json("doctor", status=1)
    assert [(row["state"], row["service"]) for row in report["outbox"]] == [
        ("stranded", "a service")
    ]
    assert (report["integrity"], report["model"]) == ("ok", "ready")


def test_without_the_model_an_import_is_kept_and_a_later_flush_finishes_it(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("MEMWELL_MODEL_DIR", "nowhere")
        assert cli.load({"role": "user", "content": "I am allergic to bees."})["waiting"] == 1
        assert "bees" in cli("recall", "bees").stdout
        assert "Not yet looked at: 1 turn" in cli("facts").stderr
        assert "Waiting for a model" in cli.error("flush")
        assert cli.json("doctor", status=1)["model"] == "missing"
    cli("flush")
    assert "bees" in cli("facts").stdout


@pytest.mark.parametrize("call", [["recall", "cache"], ["history"]], ids=" ".join)
def test_an_agents_words_are_not_shown_as_the_users(cli, call):
    Memory("default").record([Turn("user", "The cache is slow.", relayed=True)])
    assert "agent" in cli(*call).stdout
