"""The built-in model's job: vectors for search, and the facts in the user's turns."""

import time
from dataclasses import dataclass

from integrations_common.engine_support import exiting, faults, fork_guard
from memwell.facts.extract.statements import describe, extract
from memwell.facts.relate.known import KnownFacts
from memwell.models.loader import ModelLoader
from memwell.models.minilm import MiniLM
from memwell.models.reading import Reading
from memwell.recall.foreground import Foreground
from memwell.recall.index.vectors import from_reading
from memwell.store import entries, mentions, users
from memwell.store.cache import UserCache
from memwell.store.database import Database
from memwell.store.entries import Stored
from memwell.store.mentions import StoredMention
from memwell.store.schema import DISTIL, EMBED
from memwell.store.users import User

_ENTRIES = 32
_SECONDS = 0.25  # then commit, so that progress shows and other users get a turn


@dataclass(slots=True)
class _Result:
    entry: Stored
    vectors: bytes | None = None
    spans: list[StoredMention] | None = None
    """All of the entry's mentions, or None if it did not need distilling."""
    unsettled: frozenset[str] = frozenset()


class Indexing:
    """With `embeds` off, another embedder makes the vectors and this only distils."""

    name = "index"

    def __init__(
        self,
        db: Database,
        loader: ModelLoader,
        cache: UserCache,
        foreground: Foreground,
        *,
        embeds: bool,
    ) -> None:
        self.bits = DISTIL | (EMBED if embeds else 0)
        self._db = db
        self._loader = loader
        self._cache = cache
        self._foreground = foreground

    def run(self, owner: str) -> bool:
        with self._db.read() as tx:
            if not (user := users.find(tx, owner)):
                return False
            bits = self.bits if user.model == MiniLM.name else DISTIL
            todo = entries.to_do(tx, owner, bits, _ENTRIES)
            known = mentions.by_entry(tx, owner, [entry.n for entry in todo])
        if not todo:
            return False
        model = self._loader.require()
        results: list[_Result] = []
        stop = time.monotonic() + _SECONDS
        for entry in todo:
            self._foreground.give_way()
            with fork_guard:
                if exiting.is_set() or (results and time.monotonic() > stop):
                    break
                results.append(_read(model, entry, known[entry.n], bits))
        self._commit(user, results)
        return True

    def _commit(self, before: User, results: list[_Result]) -> None:
        facts = self._settle(before, results) if any(r.unsettled for r in results) else None
        with self._db.write() as tx:
            if not (user := users.lock_unchanged(tx, before)):
                return
            # If another process settled facts meanwhile, ours were compared with too few.
            if facts and facts.unread(tx, user):
                facts, results = None, [_Result(r.entry, r.vectors) for r in results]
            for result in results:
                entry, spans = result.entry, result.spans
                if result.vectors is not None and user.model == before.model:
                    entries.finish(tx, user, entry.n, EMBED, vectors=result.vectors or None)
                if spans is not None:
                    fact = mentions.whole_fact(entry.text, spans)
                    if entries.finish(tx, user, entry.n, DISTIL, fact=fact) and result.unsettled:
                        mentions.save(tx, user, [s for s in spans if s.id in result.unsettled])
            if facts:
                for ended in facts.take_endings():
                    mentions.end(tx, user, ended.id, ended.ended_at, ended.ended_by)
                users.facts_changed(tx, user)
        if facts:
            facts.seq = user.seq
            self._cache.put(user.owner, "facts", facts)

    def _settle(self, user: User, results: list[_Result]) -> KnownFacts:
        # Taken out of the cache, so that a failure leaves no half-changed copy there.
        facts: KnownFacts | None = self._cache.take(user.owner, "facts")
        if not facts or facts.stamp != (user.epoch, user.forgot_seq) or facts.seq > user.seq:
            facts = KnownFacts(user)
        # Only as far as `user` was read: anything later is a conflict for the commit to find.
        with self._db.read() as tx:
            unread = facts.unread(tx, user)
        facts.read(unread, user.seq)
        for result in results:
            if result.spans:
                self._foreground.give_way()
                todo = result.unsettled
                result.spans = [facts.settle(s) if s.id in todo else s for s in result.spans]
        return facts


def _read(model: MiniLM, entry: Stored, known: list[StoredMention], bits: int) -> _Result:
    embed, distil = entry.todo & bits & EMBED, entry.todo & DISTIL
    # One text that cannot be read must not hold up all later ones. Its keywords still find it.
    result = _Result(entry, b"" if embed else None, known if distil else None)
    with faults.guard("Reading a turn"):
        reading = Reading(model, entry.text)
        if embed:
            result.vectors = from_reading(reading, entry.role)
        if distil:
            spans = [_described(reading, span) for span in known] or [
                mentions.span_of(entry, found.start, found.end, found.category)._replace(
                    traits=found.traits
                )
                for found in extract(reading)
            ]
            settled = {span.id for span in known if span.traits}
            result.spans, result.unsettled = spans, frozenset(s.id for s in spans) - settled
    return result


def _described(reading: Reading, span: StoredMention) -> StoredMention:
    """Give traits to a mention that is a fact by decree: remembered, restored or an LLM's."""
    if span.traits:
        return span
    found = describe(reading, span.start, span.finish)
    return span._replace(category=span.category or found.category, traits=found.traits)
