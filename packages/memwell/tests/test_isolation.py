"""No namespace, filter, shared memory or tenant gives or changes what it should not.

Random calls go to the engine and to a plain model of it. Each turn has a name of its own, so any
read shows which turns it drew on.
"""

import itertools
import random
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from engine_helpers import open_memory

from integrations_common import Admin, InvalidInput, Turn
from integrations_common.contract.filters import OPERATORS, Filter
from memwell.recall.facets import _Values

START = datetime(2025, 1, 1, tzinfo=UTC)
NAME = re.compile(r"Zq\d{4}")
USERS = [("sam", "acme"), ("sam", "other"), ("handbook", "acme"), ("handbook", "other")]
NAMESPACES = [None, "billing", "support"]
SAYINGS = ["My ferret is called {}.", "I live in {}.", "I moved to {}.", "Always call me {}."]
WHERES = [
    (None, lambda m: True),
    ({"product": "a"}, lambda m: m.get("product") == "a"),
    ({"product": {"ne": "a"}}, lambda m: m.get("product") != "a"),
    ({"tier": {"gte": 2}, "product": {"in": ["b"]}}, lambda m: m == {"tier": 2, "product": "b"}),
]


@dataclass
class Said:
    user: tuple
    namespace: str | None
    conversation: str | None
    at: datetime
    metadata: dict


class World:
    def __init__(self, url, seed):
        self.url, self.chance, self.said = url, random.Random(seed), {}
        self.names = (f"Zq{number}" for number in itertools.count(1000))

    def anyone(self, **options):
        user = self.chance.choices(USERS, [5, 1, 2, 1])[0]
        namespace = self.chance.choice(NAMESPACES)
        memory = open_memory(self.url, user[0], tenant_id=user[1], namespace=namespace, **options)
        return memory, user, namespace

    def seen_by(self, user, namespace):
        return {
            name
            for name, said in self.said.items()
            if said.user == user and (namespace is None or said.namespace in (None, namespace))
        }

    def write(self):
        (memory, user, namespace), chance, name = self.anyone(), self.chance, next(self.names)
        text, at = chance.choice(SAYINGS).format(name), START + timedelta(chance.randrange(100))
        metadata = chance.choice([{}, {"product": "a", "tier": 1}, {"product": "b", "tier": 2}])
        conversation = chance.choice(["c1", "c1", "c2", None])
        if conversation:
            role = chance.choice(["user", "user", "assistant"])
            memory.record([Turn(role, text, name.lower(), None, at, metadata)], conversation)
        else:
            memory.remember(text, at=at, metadata=metadata)
        memory.flush()
        self.said[name] = Said(user, namespace, conversation, at, metadata)

    def delete(self):
        (memory, user, namespace), chance = self.anyone(shared=["handbook"]), self.chance
        how = chance.choices(["turn", "conversation", "expire"], [6, 2, 1])[0]
        if how == "turn":
            name = chance.choice([name for name, said in self.said.items() if said.conversation])
            gone = {name} & self.seen_by(user, namespace)
            assert memory.forget(name.lower()) == bool(gone)
        elif how == "conversation" and namespace:
            where = (user, namespace, "c1")
            gone = {
                k for k, s in self.said.items() if (s.user, s.namespace, s.conversation) == where
            }
            assert memory.forget_conversation("c1") == bool(gone)
        else:
            before = START + timedelta(10)
            gone = {k for k, s in self.said.items() if s.user[1] == user[1] and s.at < before}
            assert Admin(self.url).expire(before, user[1]) == len(gone)
        self.said = {name: said for name, said in self.said.items() if name not in gone}

    def read(self):
        shared = self.chance.choice([[], ["handbook"]])
        memory, user, namespace = self.anyone(shared=shared)
        own = self.seen_by(user, namespace)
        listed = [memory.facts(include_superseded=True), memory.persona(), memory.scenes()]
        listed += [memory.history("c1"), memory.compaction("c2") if namespace else None]
        assert names_in(listed) <= own
        assert names_in(list(memory.export())) == self.seen_by(user, None)

        where, matches = self.chance.choice(WHERES)
        since = self.chance.choice([None, START + timedelta(50)])
        filters = {"where": where, "since": since}
        readable = own | (self.seen_by(("handbook", user[1]), None) if shared else set())
        if user[0] == "handbook":
            readable = own
        allowed = {
            name
            for name in readable
            if matches(self.said[name].metadata) and self.said[name].at >= (since or START)
        }
        assert names_in(memory.facts(include_superseded=True, **filters)) <= allowed & own
        for name in self.chance.sample(sorted(self.said), 3):
            hits = memory.search(name, 3, **filters)
            query = f"Where do I live, and where did I live before {name}?"
            assert names_in([hits, memory.context(query, **filters)]) <= allowed
            assert (name in names_in(hits)) == (name in allowed)  # a filter hides no match


def names_in(value):
    return set(NAME.findall(repr(value)))


def test_each_read_gives_exactly_what_its_reader_may_see(url):
    world = World(url, seed=url.partition(":")[0])
    for _ in range(25):
        world.write()
    for _ in range(120):
        world.chance.choices([world.write, world.delete, world.read], [4, 1, 4])[0]()


def test_the_index_reads_each_operator_as_the_filter_does():
    values = [None, True, False, 0, 1, 1.0, 2.5, 2**60, 2**60 + 1, "", "1", "ab", "b", [1, "a"], {}]
    column = _Values()
    for done in (5, 10, 15):  # as the column grows
        column.extend(list(range(done - 5, done)), values.__getitem__)
        for op, wanted in itertools.product(OPERATORS, [*values, [True, "b"], [[1, "a"]]]):
            try:
                filter = Filter.of({"key": {op: wanted}})
            except InvalidInput:
                continue
            expected = [filter.matches_metadata({"key": value}) for value in values[:done]]
            assert np.array_equal(column.meeting(filter.where["key"])[1:], expected), (op, wanted)


@pytest.mark.parametrize(
    ("filters", "cause"),
    [
        ({"where": {"tier": {"above": 2}}}, "needs operators from"),
        ({"where": {"tier": {"in": 2}}}, "takes a list"),
        ({"where": {"tier": {"gt": None}}}, "a number or a string"),
        ({"where": "tier = 2"}, "is a dict"),
        ({"where": dict.fromkeys(map(str, range(17)))}, "the limit is 16"),
        ({"since": "last week"}, "ISO 8601"),
    ],
)
def test_a_wrong_filter_is_named_even_by_recall(sqlite_url, filters, cause):
    with pytest.raises(InvalidInput, match=cause):
        open_memory(sqlite_url, on_error="fallback").recall("tea", **filters)


def test_a_bare_day_covers_all_of_that_day(sqlite_url):
    memory = open_memory(sqlite_url)
    memory.remember("My bike is teal.", at=START + timedelta(hours=15))
    assert memory.facts(since="2025-01-01", until=START.date())
    assert not memory.facts(until="2024-12-31")
