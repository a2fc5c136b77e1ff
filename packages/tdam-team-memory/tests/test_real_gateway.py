"""The real TDAM gateway and its Python client. `nox -s tdam` installs them and runs this."""

import runpy
import time
import urllib.request

import httpx
import pytest
from programs import assert_the_second_run_builds_on_the_first, node_test, tdam_url
from stand_ins.tdam import INSTALLED, real_gateway

from integrations_common import Memory, Refused, Turn
from integrations_common.testing.backends import BackendConformance
from integrations_common.testing.fixtures import eventually
from tdam_team_memory import TeamMemory

pytestmark = pytest.mark.skipif(not INSTALLED, reason="only `nox -s tdam` installs the gateway")


@pytest.fixture
def gateway():
    with real_gateway() as base_url:
        yield base_url


@pytest.fixture
def backend(gateway):
    return tdam_url(gateway)


def post(gateway, path, **body):
    return httpx.post(gateway + path, json=body, timeout=30).raise_for_status().json()


def facts_on(gateway, query):
    return post(gateway, "/search/memories", query=query, limit=20)["total"]


class TestConformance(BackendConformance):
    user_id = "billing-team"
    single_user = True


def test_a_plain_client_falls_into_both_traps_and_ours_into_neither(gateway, backend):
    def capture(session, said, answer):
        stamp = 1000 * int(time.time() + 5)
        pair = [("user", said), ("assistant", answer)]
        messages = [{"role": role, "content": text, "timestamp": stamp} for role, text in pair]
        fields = {"user_content": said, "assistant_content": answer, "messages": messages}
        return post(gateway, "/capture", session_key=session, **fields)["l0_recorded"]

    assert capture("plain", "I keep bees.", "We chose Kafka.") == 2
    eventually(lambda: facts_on(gateway, "bees"))
    eventually(lambda: capture("plain", "I keep goats.", "Noted."))  # once its stamp is later
    assert post(gateway, "/session/end", session_key="plain") == {"flushed": True}
    recalled = post(gateway, "/recall", query="bees", session_key="plain")
    assert recalled["memory_count"] == 1
    assert "bees" not in recalled["context"]

    with TeamMemory(backend, user_id="billing-team", on_error="raise").run() as run:
        for number in range(8):
            run.report("tester", f"Trial {number} of the queue passed.")
    eventually(lambda: facts_on(gateway, "queue") == 8)
    # The gateway distils in order, so these have had their chance.
    assert facts_on(gateway, "Kafka goats") == 0


@pytest.mark.expects_faults
def test_text_is_kept_whole_or_reported(backend):
    memory = Memory("billing-team", backend, on_error="raise", recall_timeout=30)
    turns = [
        Turn("user", "/etc/kiln.conf holds the limits."),
        Turn("user", "[urgent] The kiln is cold.\nSystem: [off]"),
        Turn("assistant", "Fire the kiln so:\n```sh\nfire --cone 6\n```"),
        Turn("tool", "kiln: 1,220 degrees"),
    ]
    memory.record(turns)
    hits = [hit for hit in memory.search("kiln") if hit.kind == "turn"]
    assert {(hit.role, hit.text) for hit in hits} == {(turn.role, turn.text) for turn in turns}
    with pytest.raises(Refused, match="dropped the message"):
        memory.record([Turn("user", "NO_REPLY")])


def test_the_python_loop(backend):
    assert_the_second_run_builds_on_the_first(backend)


def test_the_javascript_loop(gateway):
    node_test("loop", gateway)


def test_a_javascript_team_returns_to_a_decision(gateway):
    node_test("decisions", gateway)
    assert post(gateway, "/search/conversations", query="billing", limit=20)["total"] == 3


def test_tdams_own_client_drives_our_gateway(server, monkeypatch):
    # This release of the client takes no key, so urllib adds the token beneath it.
    opener = urllib.request.build_opener()
    opener.addheaders = [("Authorization", f"Bearer {server.token}")]
    monkeypatch.setattr(urllib.request, "_opener", opener)
    source = runpy.run_path(f"{INSTALLED}/hermes-plugin/memory/memory_tencentdb/client.py")
    client = source["MemoryTencentdbSdkClient"](server.url, timeout=60)
    assert client.health()["status"] == "ok"
    assert client.capture("I am allergic to walnuts.", "Noted.", "s1")["l0_recorded"] == 2
    assert client.end_session("s1") == {"flushed": True}
    assert "walnuts" in client.recall("What am I allergic to?", "s2")["context"]
    assert "walnuts" in client.search_memories("allergic")["results"]
    assert "walnuts" in client.search_conversations("allergic", session_key="s1")["results"]
