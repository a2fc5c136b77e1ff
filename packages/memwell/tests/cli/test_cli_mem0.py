"""Importing `data/mem0.json`, which the real mem0 wrote."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from integrations_common import Memory

DUMP = Path(__file__).parent / "data" / "mem0.json"
ALICE, BOB = (reply["results"] for reply in json.loads(DUMP.read_text()))
ITEMS = {item["memory"]: item for item in ALICE + BOB}
PEANUTS, MOVED = ITEMS["User is allergic to peanuts"], ITEMS["Lives in São Paulo"]


def facts(user, **options):
    return {fact.text: fact for fact in Memory(user, **options).facts()}


def test_each_user_gets_their_memories_with_dates_metadata_and_expiry(cli, url):
    counts = cli.json("import", str(DUMP), "-b", url)
    assert [(each["user_id"], each["added"]) for each in counts["users"]] == [
        ("alice", 6),
        ("bob", 3),
    ]
    alice, bob = facts("alice", backend=url), facts("bob", backend=url)
    assert alice.keys() == {item["memory"] for item in ALICE} - {"Is on a diet until spring"}
    assert bob.keys() == {item["memory"] for item in BOB}
    assert alice[PEANUTS["memory"]].at.isoformat() == PEANUTS["created_at"]
    assert alice[PEANUTS["memory"]].metadata == {"topic": "food", "tier": 2}
    assert alice["Prefers aisle seats"].metadata == {"run_id": "trip-7"}
    assert alice["Has a voucher for the ferry"].expires_at == datetime(2099, 7, 1, tzinfo=UTC)
    assert bob[MOVED["memory"]].at.isoformat() == MOVED["updated_at"]
    assert bob[MOVED["memory"]].metadata == {"created_at": MOVED["created_at"]}
    not_the_users = {text for text, fact in (alice | bob).items() if fact.source == "assistant"}
    assert not_the_users == {"User was recommended the Hotel Adler", "Reeds last about a month."}
    in_travel = facts("alice", backend=url, namespace="travel")
    assert alice.keys() - in_travel.keys() == {"Writes services in Go"}
    assert Memory("alice", url).search("Can she eat peanuts?")[0].text == PEANUTS["memory"]


@pytest.mark.parametrize(
    "values",
    [
        [{"results": ALICE + BOB}],
        [{"memories": ALICE + BOB}],
        [ALICE + BOB],
        [{"results": []}, {"results": ALICE}, {"results": BOB + ALICE[:1]}],
        [{"alice": {"results": ALICE}, "bob": {"results": BOB}}],
        [{"alice": ALICE, "bob": BOB}],
        ALICE + BOB,
    ],
)
def test_every_layout_of_a_dump_gives_the_same_memories(cli, values):
    assert cli.load(*values, options=["--no-wait"])["added"] == len(ITEMS)
    assert cli.json("import", str(DUMP), "--no-wait")["added"] == 0


def test_a_later_dump_adds_a_reworded_memory_and_not_a_forgotten_one(cli):
    cli.json("import", str(DUMP))
    assert Memory("alice").get(PEANUTS["id"]).text == PEANUTS["memory"]
    assert Memory("alice").forget(PEANUTS["id"])
    assert cli.load([PEANUTS, MOVED | {"memory": "Lives in Recife"}])["added"] == 1
    assert PEANUTS["memory"] not in facts("alice")
    assert "Lives in Recife" in facts("bob")


def test_users_are_never_mixed_or_guessed(cli):
    assert "--user would make one" in cli.error("import", str(DUMP), "--user", "alice")
    Path("more.json").write_text(json.dumps([MOVED, {"memory": "Be brief", "agent_id": "a"}]))
    assert "1 of the memories have no `user_id`" in cli.error("import", "more.json")
    assert facts("alice") == facts("bob") == {}
    cli("import", "more.json", "--user", "bot")
    assert (list(facts("bot")), list(facts("bob"))) == (["Be brief"], [MOVED["memory"]])
    cli.load([PEANUTS], options=["--user", "renamed"])
    assert (list(facts("renamed")), facts("alice")) == ([PEANUTS["memory"]], {})


def test_a_dump_that_stops_at_mem0s_default_is_pointed_out(cli):
    twenty = [{"memory": f"Owns shelf {n}", "user_id": "u"} for n in range(20)]
    assert "top_k" in cli("import", "-", "--no-wait", input=json.dumps(twenty)).stderr


def test_the_page_shows_what_an_import_prints(cli):
    page = (DUMP.parents[5] / "docs" / "from-mem0.md").read_text(encoding="utf-8")
    assert f"$ memwell import mem0.json\n{cli('import', str(DUMP)).stdout}```" in page
