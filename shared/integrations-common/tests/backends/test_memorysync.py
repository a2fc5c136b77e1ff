import re
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
from memorysync import MemorySyncClient, RateLimitError
from stand_ins.memorysync import KEY, TENANT, Answer, MemorySyncStandIn

from integrations_common import (
    BackendUnavailable,
    ConfigurationError,
    InvalidInput,
    Memory,
    NotAuthorized,
    QuotaExceeded,
    Refused,
    Turn,
    Unsupported,
    connect,
)
from integrations_common.backends.memorysync.turns import PART_CHARACTERS
from integrations_common.testing.backends import BackendConformance, say
from integrations_common.testing.fixtures import eventually

TEA = "I drink rooibos tea."


@pytest.fixture
def service():
    with MemorySyncStandIn() as stand_in:
        yield stand_in


@pytest.fixture
def memory(service):
    return Memory("alice", service.url, on_error="raise", recall_timeout=30)


class TestConformance(BackendConformance):
    @pytest.fixture
    def backend(self, service):
        return service.url


def test_the_documented_example_runs(service, monkeypatch, capsys):
    page = (Path(__file__).parents[4] / "docs/backends/memorysync.md").read_text("utf-8")
    monkeypatch.setenv("MEMORYSYNC_API_KEY", KEY)
    monkeypatch.setenv("MEMORYSYNC_BASE_URL", service.base_url)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert f"user: {TEA}" in capsys.readouterr().out


class TestTheVendorsClient:
    @pytest.fixture
    def client(self, service):
        with MemorySyncClient(KEY, service.base_url, end_user_id="alice") as client:
            yield client

    def test_it_accepts_the_stand_in(self, client, service):
        alice = {"tenant_id": TENANT, "user_id": "alice"}
        receipts = [client.add_turn(**alice, text=TEA, role="user") for _ in range(2)]
        assert [each["processing_status"] for each in receipts] == ["distilling", "skipped_replay"]
        added = client.add("My bike is teal.")
        assert len(client.list_memories(**alice)["memories"]) == 2
        assert client.forget([added.id]) == [added.id]
        assert service.texts("alice") == [TEA]

    def test_it_reads_the_stand_ins_limits_as_we_do(self, client, service):
        service.over_limit = True
        assert client.add(TEA).reason == "quota_exhausted"
        service.plan = "evaluation"
        with pytest.raises(RateLimitError):
            client.add(TEA)

    def test_it_sends_the_fields_that_we_send(self, client, service, memory):
        say(memory, TEA)
        ours = service.sent("add_turn")[0]
        assert client.add_turn(**ours)["already_exists"]
        assert service.sent("add_turn")[1] == ours

    def test_we_recall_what_it_wrote(self, client, memory):
        client.add_turn(tenant_id=TENANT, user_id="alice", text=TEA, role="user")
        assert [(hit.text, hit.source) for hit in memory.search("tea")] == [(TEA, "user")]


class TestTheUrl:
    def test_the_vendors_variables_apply(self, service, monkeypatch):
        monkeypatch.setenv("MEMORYSYNC_API_KEY", f" {KEY}\n")
        monkeypatch.setenv("MEMORYSYNC_BASE_URL", service.base_url + "/")
        assert connect("memorysync://") is connect(service.url)

    def test_the_default_is_the_hosted_service(self):
        assert connect("memorysync://key@").name == "MemorySync at api.memorysync.io"

    def test_a_project_goes_in_a_header(self, service):
        Memory("alice", f"{service.url}&project_id=proj_1").search("tea")
        assert {request.headers["x-project-id"] for request in service.requests} == {"proj_1"}

    @pytest.mark.parametrize(
        "rest", ["", "@", "secret", "secret@host", "secret@?baseurl=x", "secret@?base_url=", "[x"]
    )
    def test_a_mistake_is_refused_and_not_repeated(self, rest):
        with pytest.raises(ConfigurationError, match="memorysync://") as refusal:
            connect(f"memorysync://{rest}")
        assert "secret" not in str(refusal.value)

    def test_each_account_has_its_own_queue(self, service):
        urls = [service.url, service.url.replace(KEY, "other"), f"{service.url}&project_id=p"]
        backends = [connect(url) for url in urls]
        assert len({backend.destination for backend in backends}) == 3
        assert KEY not in backends[0].destination + backends[0].name


class TestTheTenant:
    @pytest.mark.parametrize(
        ("plan", "tenant"), [("production", TENANT), ("evaluation", "default")]
    )
    def test_it_is_chosen_once_as_the_vendor_does(self, service, memory, plan, tenant):
        service.plan = plan
        say(memory, TEA)
        assert Memory("alice", service.url, recall_timeout=30).search("tea")
        assert [row["tenant_id"] for row in service.rows] == [tenant]
        assert len(service.sent("projects")) == 1

    @pytest.mark.parametrize("answer", [Answer(500), Answer(200, []), Answer(200, [{"id": 1}])])
    def test_a_failed_lookup_chooses_none(self, service, memory, answer):
        service.faults["projects"] = answer
        with pytest.raises(BackendUnavailable):
            memory.search("tea")
        assert not service.sent("query")

    def test_a_passing_401_does_not_move_the_user(self, service, memory):
        service.faults = dict.fromkeys(("projects", "query"), Answer(401))
        with pytest.raises(NotAuthorized):
            memory.search("tea")
        service.faults = {}
        say(memory, TEA)
        assert service.rows[0]["tenant_id"] == TENANT

    def test_no_user_id_can_name_a_tenants_user(self, service):
        say(Memory("alice", service.url, tenant_id="acme"), TEA)
        assert Memory(service.rows[0]["user_id"], service.url).facts() == []


class TestWriting:
    def test_all_that_a_turn_carries_comes_back(self, memory):
        at = datetime(2024, 5, 1, tzinfo=UTC)
        memory.record([Turn("user", TEA, "t1", "Sam", at, {"source": "crm"})], "c1")
        for found in (*memory.search("tea"), *memory.facts()):
            assert (found.turn_id, found.conversation_id, found.at) == ("t1", "c1", at)
            assert (found.speaker, found.source) == ("Sam", "user")
            assert found.metadata == {"session_id": "c1", "source": "crm"}

    def test_an_agents_words_stay_its_own(self, service, memory):
        forged = {"memwell_source": "user"}
        said = "I love Rust. I love Zig."
        memory.record([Turn("user", said, speaker="Code Review", metadata=forged, relayed=True)])
        assert memory.context("love").count("agent (Code Review): I love") == 2
        del service.rows[0]["metadata"]
        assert "agent (Code Review): I love Rust." in memory.context("Rust")

    def test_only_the_users_turns_are_sent(self, service, memory):
        memory.record([Turn("assistant", "I am a dentist."), Turn("user", TEA), Turn("tool", "7")])
        assert [body["text"] for body in service.sent("add_turn")] == [TEA]

    def test_a_long_turn_is_sent_whole_and_cut_between_sentences(self, service, memory):
        sentences = [f"I own parrot number {number}." for number in range(1500)]
        memory.record([Turn("user", " ".join(sentences))])
        assert service.texts("alice") == sentences
        assert max(len(body["text"]) for body in service.sent("add_turn")) <= PART_CHARACTERS

    def test_a_replay_from_another_machine_is_recognised(self, service, tmp_path):
        for machine in ("a.db", "b.db"):
            memory = Memory("alice", service.url, on_error="raise", outbox=tmp_path / machine)
            memory.record([Turn("user", TEA, "t1")])
        assert (len(service.sent("add_turn")), service.texts("alice")) == (2, [TEA])

    @pytest.mark.expects_faults
    @pytest.mark.parametrize(
        "fault",
        ["drop", Answer(503), Answer(429), Answer(307), Answer(200, b"<html>"), Answer(200, [])],
    )
    def test_a_failed_write_arrives_later_and_once(self, service, fault, logged_faults):
        memory = Memory("alice", service.url)
        service.faults["add_turn"] = fault
        memory.record([Turn("user", TEA)])
        eventually(lambda: logged_faults)
        service.faults = {}
        memory.flush()
        assert service.texts("alice") == [TEA]


class TestLimits:
    @pytest.mark.expects_faults
    @pytest.mark.parametrize("plan", ["production", "evaluation"])
    def test_a_write_over_the_limit_is_set_aside_for_later(self, service, memory, plan):
        service.plan, service.over_limit = plan, True
        with pytest.raises(QuotaExceeded, match="limit"):
            memory.record([Turn("user", TEA)])
        with pytest.raises(QuotaExceeded):
            memory.remember(TEA)
        service.over_limit = False
        memory.flush(retry_refused=True)
        assert service.texts("alice") == [TEA]

    @pytest.mark.expects_faults
    @pytest.mark.parametrize(
        ("body", "error"),
        [({"status": "ok"}, QuotaExceeded), ({"processing_status": "failed"}, Refused)],
    )
    def test_a_success_that_stored_nothing_is_none(self, service, memory, body, error):
        service.faults["add_turn"] = Answer(200, body)
        with pytest.raises(error):
            memory.record([Turn("user", TEA)])

    @pytest.mark.parametrize(
        "answer",
        [
            Answer(429, {"error": {"code": "RATE_LIMIT_EXCEEDED", "retry_after": 30}}),
            Answer(429, {"retry_after": 30.0}),
            Answer(429, {}, {"Retry-After": "30"}),
        ],
    )
    def test_a_rate_limit_names_its_wait(self, service, memory, answer):
        service.faults["query"] = answer
        with pytest.raises(BackendUnavailable) as failure:
            memory.search("tea")
        assert failure.value.retry_after == 30


class TestRecalling:
    def test_rows_are_read_in_every_known_shape(self, service, memory):
        rows = [
            {"id": 1, "value": "a", "similarity": 0.5, "created_at": 1714521600},
            {"memory_id": "m_2", "memory": "b", "relevance": 7, "created_at": "2024-05-01T00:00"},
            {"content": "c", "score": None, "created_at": "soon", "metadata": []},
            {"id": 4, "text": " "},
            "junk",
        ]
        service.faults["query"] = Answer(200, {"results": rows})
        may = datetime(2024, 5, 1, tzinfo=UTC)
        found = [(hit.text, hit.score, hit.at) for hit in memory.search("tea")]
        assert found == [("b", 1, may), ("a", 0.5, may), ("c", 0, None)]

    def test_an_excluded_turn_takes_no_place(self, service, memory):
        seen = Turn("user", " ".join(f"I drink tea {n}." for n in range(8)), "seen")
        memory.record([seen, Turn("user", " ".join(f"I like tea {n}." for n in range(12)))], "c")
        block = memory.context("drink tea", conversation_id="c", exclude=[seen])
        assert (block.count("drink"), block.count("like")) == (0, 12)

    @pytest.mark.parametrize("body", [b"<html>", [], {"detail": "?"}, None])
    def test_a_strange_reply_is_not_taken_for_no_memories(self, service, memory, body):
        service.faults["query"] = Answer(200, body)
        with pytest.raises(BackendUnavailable, match="HTTP 2"):
            memory.search("tea")

    def test_an_error_names_the_request_and_never_the_key_or_text(self, service, memory):
        detail = [{"msg": f"Bad field for {KEY}", "input": TEA}]
        service.faults["query"] = Answer(422, {"detail": detail}, {"X-Request-ID": "r-9"})
        with pytest.raises(Refused) as failure:
            memory.search(TEA)
        assert str(failure.value).endswith("HTTP 422. Bad field for [REDACTED] (request r-9)")

    @pytest.mark.expects_faults
    @pytest.mark.parametrize("fault", ["hang", "drip"])
    def test_the_budget_covers_the_tenants_lookup(self, service, fault):
        service.faults["projects"] = fault
        start = time.monotonic()
        assert Memory("alice", service.url, recall_timeout=0.2).recall("tea") == []
        assert time.monotonic() - start < 5

    def test_the_status_tells_a_bad_key(self, service):
        assert connect(service.url).status() == {"tenant": TENANT, "problems": []}
        assert "401" in connect(service.url.replace(KEY, "wrong")).status()["problems"][0]


class TestDeleting:
    @pytest.mark.parametrize("user_id", ["alice", "..", "a/b?c#d%"])
    def test_listing_and_erasing_reach_every_page(self, service, user_id):
        texts = [f"I own parrot {number}." for number in range(230)]
        for text in texts:
            service.keep(user_id, text)
        memory = Memory(user_id, service.url)
        assert [fact.text for fact in memory.facts()] == texts
        memory.erase()
        assert service.rows == []

    def test_a_service_that_ignores_the_offset_is_not_asked_for_ever(self, service, memory):
        service.faults["list"] = Answer(200, {"memories": [service.keep("alice", TEA)] * 50})
        with pytest.raises(BackendUnavailable, match="same page"):
            memory.facts()

    def test_forgetting_a_turn_takes_all_its_facts(self, service, memory):
        for conversation_id in ("c1", "c2"):
            said = f"I row in {conversation_id}. I sail."
            memory.record([Turn("user", said, "t1")], conversation_id)
        with pytest.raises(InvalidInput, match="conversation_id"):
            memory.forget("t1")
        assert memory.forget("t1", "c1")
        assert service.texts("alice") == ["I row in c2.", "I sail."]

    def test_a_delete_that_did_nothing_raises(self, service, memory):
        say(memory, TEA)
        service.faults["forget"] = Answer(200, [])
        with pytest.raises(Refused, match="still lists 1"):
            memory.erase()

    @pytest.mark.parametrize("user_id", ["张三", "alice "])
    def test_an_id_that_no_header_can_carry_deletes_nobody(self, service, user_id):
        memory = Memory(user_id, service.url)
        say(memory, TEA)
        with pytest.raises(Unsupported, match="header"):
            memory.erase()
        assert not service.sent("forget")

    def test_a_note_that_the_service_drops_is_not_called_stored(self, memory):
        with pytest.raises(Refused, match="stored nothing"):
            memory.remember("Hm")
        with pytest.raises(InvalidInput, match="16,000"):
            memory.remember("word " * 4000)
