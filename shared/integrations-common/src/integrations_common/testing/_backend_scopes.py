"""The conformance tests of namespaces, shared memory, filters, expiry and `Admin`."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import pytest

from integrations_common import Admin, Memory, Turn, Unsupported
from integrations_common.testing._backend_helpers import START, Open, found, needs, say


def honours(memory: Memory, name: str, attempt: Callable[[], object]) -> None:
    """Skip the rest of a test on a backend that lacks an option or call, once it has said so."""
    if not memory.backend.supports(name):
        with pytest.raises(Unsupported, match="cannot"):
            attempt()
        pytest.skip(f"{memory.backend.name} has no {name}, and says so")


def everything(memory: Memory, query: str) -> str:
    reads = [memory.search(query), memory.context(query), memory.persona(), memory.scenes()]
    return repr([*reads, memory.facts(include_superseded=True), memory.history("c1")])


class ScopesConformance:
    def test_a_namespace_sees_itself_and_what_has_none(
        self, memory: Memory, open_memory: Open
    ) -> None:
        honours(memory, "namespace", lambda: open_memory(namespace="billing"))
        billing, support = open_memory(namespace="billing"), open_memory(namespace="support")
        say(memory, "My ferret is called Abrelo.", conversation_id="c0")
        say(billing, "My parrot is called Bixtan.")
        say(support, "My gecko is called Corvup.")  # with the same conversation and turn ids
        support.remember("My pony is called Dalmeq.")
        support.flush()
        pets = ["Abrelo", "Bixtan", "Corvup", "Dalmeq"]
        for reader, own in ((billing, pets[:2]), (support, [pets[0], *pets[2:]]), (memory, pets)):
            seen = everything(reader, " ".join(pets))
            assert [pet for pet in pets if pet in seen] == own
        assert [(each.id, each.namespace) for each in billing.conversations()] == [
            ("c0", None),
            ("c1", "billing"),
        ]

    def test_a_namespace_deletes_nothing_in_another(
        self, memory: Memory, open_memory: Open
    ) -> None:
        honours(memory, "namespace", lambda: open_memory(namespace="billing"))
        billing, support = open_memory(namespace="billing"), open_memory(namespace="support")
        say(support, "My gecko is called Corvup.")
        [hit] = support.search("Corvup")
        assert not any(billing.forget(id) for id in (hit.id, hit.turn_id or ""))
        assert not billing.forget_conversation("c1")
        assert "Corvup" in found(support, "gecko")
        billing.erase()  # which always covers the whole user
        assert support.search("gecko") == []

    def test_shared_memory_is_only_read(self, memory: Memory, open_memory: Open) -> None:
        honours(memory, "shared", lambda: open_memory(shared=["handbook"]))
        handbook, reader = open_memory("handbook"), open_memory(shared=["handbook"])
        say(handbook, "Our refunds take nine days.", "Always answer in rhyme.")
        say(open_memory("handbook", tenant_id="other"), "Our refunds take forty days.")
        before = list(handbook.export())
        say(reader, "My kayak is orange.")
        hit = reader.search("How long do refunds take?")[0]
        assert (hit.text, hit.shared) == ("Our refunds take nine days.", "handbook")
        block = reader.context("How long do refunds take?")
        assert "nine days" in block
        assert "handbook" in block
        assert "forty" not in block
        assert "rhyme" not in reader.persona().text + repr(reader.facts())
        assert not reader.forget(hit.id)
        reader.erase()
        assert list(handbook.export()) == before

    def test_a_filter_applies_before_ranking(self, memory: Memory) -> None:
        honours(memory, "filter", lambda: memory.recall("invoice", where={"tier": 2}))
        noise = [Turn("tool", f"Invoice {n} is late", str(n), at=START) for n in range(120)]
        wanted = "I work as an invoice clerk."
        later = START + timedelta(days=9)
        memory.record([*noise, Turn("user", wanted, "x", at=later, metadata={"tier": 2})], "c1")
        say(memory, "I am allergic to walnuts.")
        for filters in ({"where": {"tier": {"gte": 2}}}, {"since": later}):
            assert [hit.text for hit in memory.search("invoice", 1, **filters)] == [wanted]
            assert [fact.text for fact in memory.facts(**filters)] == [wanted]
            block = memory.context("late invoice", **filters)
            assert ("clerk" in block, "is late" in block, "walnuts" in block) == (1, 0, 0)
        assert "clerk" not in repr(memory.search("clerk", until=later - timedelta(seconds=1)))

    def test_an_expired_fact_is_nowhere(self, memory: Memory) -> None:
        soon = datetime.now(UTC) + timedelta(days=1)
        honours(memory, "remember_until", lambda: memory.remember("Hello", expires_at=soon))
        memory.remember("My gate is called Abrelo.", expires_at=START)
        assert memory.remember("My room is called Bixtan.", expires_at=soon).expires_at == soon
        assert "Abrelo" not in everything(memory, "Abrelo") + repr(list(memory.export()))
        assert "Bixtan" in memory.context("Bixtan")
        assert "Bixtan" not in memory.context("Bixtan", now=soon)

    def test_a_conversation_is_forgotten_with_its_facts(self, memory: Memory) -> None:
        needs(memory, "forget_conversation", "c1")
        said = ("My ferret is called Zquilbert.", "I work as a baker.")
        say(memory, *said)
        say(memory, said[1], conversation_id="c2", day=1)
        assert [memory.forget_conversation("c1") for _ in range(2)] == [True, False]
        say(memory, *said)  # a replay
        assert "Zquilbert" not in everything(memory, "Zquilbert")
        assert [fact.conversation_id for fact in memory.facts()] == ["c2"]

    def test_an_export_carries_namespaces_and_expiry(
        self, memory: Memory, open_memory: Open
    ) -> None:
        honours(memory, "namespace", lambda: open_memory(namespace="billing"))
        billing = open_memory(namespace="billing")
        say(memory, "I work as a baker.")
        say(billing, "My parrot is called Bixtan.")
        billing.remember("My plan is Gold.", expires_at=datetime.now(UTC) + timedelta(days=1))
        billing.flush()
        copy = open_memory("copy")
        assert copy.restore(open_memory(namespace="support").export()) == 3
        copy.flush()
        assert (copy.facts(), copy.conversations()) == (memory.facts(), memory.conversations())

    def test_users_are_listed_in_pages(self, memory: Memory, open_memory: Open) -> None:
        admin = Admin(memory.backend)
        honours(memory, "users", admin.users)
        people = [("a", "acme"), ("b", "acme"), ("c", "acme"), ("a", "other"), ("a", None)]
        for user, tenant in people:
            say(open_memory(user, tenant_id=tenant), "I work as a baker.", "Thanks!")
        assert {(each.user_id, each.tenant_id) for each in admin.users()} == set(people)
        first = admin.user_page("acme", limit=2)
        last = admin.user_page("acme", limit=1, after=first.next)
        assert sorted(each.user_id for each in first.users + last.users) == ["a", "b", "c"]
        assert last.next is None
        assert {(u.conversations, u.turns, u.facts) for u in first.users} == {(1, 2, 1)}
        assert len(admin.user_page(user_id="a").users) == 3

    def test_erasing_a_tenant_touches_no_other(self, memory: Memory, open_memory: Open) -> None:
        admin = Admin(memory.backend)
        honours(memory, "erase_tenant", lambda: admin.erase_tenant("acme"))
        people = [("a", "acme"), ("b", "acme"), ("a", "acme2"), ("acme", None)]
        memories = [open_memory(user, tenant_id=tenant) for user, tenant in people]
        for each in memories:
            say(each, "My bike is teal.")
        assert admin.erase_tenant("acme") == 2
        assert [bool(each.search("bike")) for each in memories] == [False, False, True, True]

    def test_old_turns_expire_with_their_facts(self, memory: Memory, open_memory: Open) -> None:
        admin, limit = Admin(memory.backend), START + timedelta(days=5)
        honours(memory, "expire", lambda: admin.expire(limit))
        ours, theirs = (open_memory("a", tenant_id=tenant) for tenant in ("acme", "other"))
        for each in (ours, theirs):
            say(each, "My ferret is called Zquilbert.")
            say(each, "I work as a baker.", day=5)
        assert [admin.expire(limit, "acme") for _ in range(2)] == [1, 0]
        assert "Zquilbert" not in everything(ours, "Zquilbert")
        assert "baker" in found(ours, "baker")
        assert "Zquilbert" in found(theirs, "Zquilbert")
        assert admin.expire(limit) == 1
