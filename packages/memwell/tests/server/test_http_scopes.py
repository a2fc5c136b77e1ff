"""What a token may do with shared memories and with many users."""

from datetime import UTC, datetime, timedelta

import pytest
from engine_helpers import open_memory, say, texts
from memwell_server import ServerProcess

from integrations_common import Admin, NotAuthorized
from integrations_common.testing.fixtures import eventually


def test_a_users_token_reads_only_the_shared_memories_that_it_names(server):
    say(server.inside("handbook", tenant_id="acme"), "Our refunds take nine days.")
    say(server.inside("bob", tenant_id="acme"), "My refund took a year.")
    token = server.token("alice", "acme", shared=["handbook"])

    def reader(*shared):
        return open_memory(server.url_with(token), "alice", tenant_id="acme", shared=shared)

    assert texts(reader("handbook").search("refund")) == ["Our refunds take nine days."]
    for route in ("recall", "recollect", "context"):
        reply = server.post(f"/v1/{route}", token, {"query": "refund", "shared": ["bob"]})
        assert (reply.status_code, "year" in reply.text) == (403, False)
    as_handbook = {"user_id": "handbook", "tenant_id": "acme"}
    assert server.post("/v1/facts", token, as_handbook).status_code == 403
    with pytest.raises(NotAuthorized, match="--shared"):
        reader("handbook", "bob").search("refund")


def test_an_erase_that_names_a_namespace_is_refused(server, token):
    say(server.inside(), "I keep bees.")
    reply = server.post("/v1/erase", token, {"namespace": "billing"})
    assert (reply.status_code, texts(server.inside().facts())) == (400, ["I keep bees."])
    open_memory(server.url_with(token), "alice", namespace="billing").erase()
    assert server.inside().facts() == []


def test_administration_needs_a_service_token(server):
    say(server.inside(tenant_id="acme"), "I keep bees.")
    admin = Admin(server.url_with(server.token("alice", "acme")))
    calls = (admin.users, lambda: admin.erase_tenant("acme"), lambda: admin.expire("2099-01-01"))
    for call in calls:
        with pytest.raises(NotAuthorized, match="service token"):
            call()
    admin.backend.close()
    assert texts(server.inside(tenant_id="acme").facts()) == ["I keep bees."]


@pytest.mark.parametrize(
    "wrong",
    [{"namespace": " "}, {"shared": [""]}, {"where": {"a": {"like": 1}}}, {"since": "last week"}],
)
def test_a_wrong_option_is_refused_as_the_callers_mistake(server, token, wrong):
    reply = server.post("/v1/recall", token, {"query": "bees", **wrong})
    assert (reply.status_code, reply.json()["type"]) == (400, "InvalidInput")


def test_a_bare_day_covers_all_of_it(server, token):
    say(server.inside(), "I keep bees.", at=datetime(2025, 3, 1, 18, tzinfo=UTC))
    assert server.post("/v1/facts", token, {"until": "2025-03-01"}).json()["facts"]


def test_the_server_deletes_old_turns_by_itself(sqlite_url):
    memory, now = open_memory(sqlite_url), datetime.now(UTC)
    say(memory, "I keep bees.", at=now - timedelta(days=91))
    say(memory, "I work as a baker.", at=now - timedelta(days=89))
    with ServerProcess(sqlite_url, "--expire-older-than", "90d"):
        eventually(lambda: texts(memory.history("c1")) == ["I work as a baker."])
