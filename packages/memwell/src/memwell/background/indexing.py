"""The built-in model's job: vectors for search, and the facts in the user's turns."""

import itertools
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

from integrations_common.engine_support import exiting, faults, fork_guard
from memwell.background.parallel import map_for
from memwell.background.taking_back import TakingBack
from memwell.edits import hiding, rewriting
from memwell.facts.distilling import Before, Distilled, distil, is_decreed
from memwell.facts.echoes import Wording
from memwell.facts.extract.statements import tag
from memwell.facts.extract.tagging import Stretch
from memwell.facts.relate.judging import Judge
from memwell.facts.relate.known import KnownFacts
from memwell.models.choice import Models
from memwell.models.minilm import MiniLM
from memwell.models.reading import Reader, Reading
from memwell.recall.foreground import Foreground
from memwell.recall.index.vectors import from_reading
from memwell.store import entries, mentions, outdatings, rereading, users
from memwell.store.cache import UserCache
from memwell.store.database import Database, Transaction
from memwell.store.entries import Stored
from memwell.store.mentions import ECHO, HIDDEN, HOLDS, MARK, WITHHELD, StoredMention
from memwell.store.schema import DISTIL, EMBED
from memwell.store.users import User

_ENTRIES = 32
_SECONDS = 0.25  # then commit, so that progress shows and other users get a turn
_CHARACTERS = 12_000  # of the user's text in one run; distilling this much takes about as long
_WITHHELD_CHECKED = 50


@dataclass(slots=True)
class _Result:
    entry: Stored
    known: list[StoredMention]
    """The mentions that the entry had."""
    before: Before
    vectors: bytes | None = None
    tagged: list[Stretch] = field(default_factory=list)
    distilled: Distilled | None = None
    """None if the entry did not need distilling."""
    provisional: bool = False


class Indexing:
    """Without `EMBED` in `bits`, another embedder makes the vectors and this only distils."""

    def __init__(
        self,
        db: Database,
        models: Models,
        cache: UserCache,
        foreground: Foreground,
        bits: int,
    ) -> None:
        self.bits = bits
        self._db = db
        self._models = models
        self._cache = cache
        self._foreground = foreground

    def run(self, owner: str) -> bool:
        with self._db.read() as tx:
            if not (user := users.find(tx, owner)):
                return False
            bits = self.bits if user.model == MiniLM.name else DISTIL
            todo = _with_context(tx, owner, _one_run(entries.to_do(tx, owner, bits, _ENTRIES)))
            withheld = mentions.latest_withheld(tx, owner, _WITHHELD_CHECKED) if todo else []
        if not todo:
            return False
        reader = self._models.reader()
        judge = Judge(reader)
        done: dict[int, _Result] = {}
        # The models' passes need only the text, so a backlog's passes share the idle cores.
        readings = map_for(_SECONDS, partial(_embed, reader, bits), todo, self._foreground)
        with closing(readings):
            for result, reading in zip(todo, readings, strict=False):
                if (own := result.before.own) and own.n in done and (last := done[own.n].distilled):
                    result.before = result.before._replace(spans=last.spans)
                with fork_guard:
                    if exiting.is_set():
                        break
                    _distil(judge, result, reading)
                # A turn that takes something back goes alone, once all before it are in the store.
                takes_back = bool(result.distilled and result.distilled.requests)
                if not takes_back or not done:
                    done[result.entry.n] = result
                if takes_back:
                    break
        self._commit(user, list(done.values()), judge, withheld)
        return True

    def _commit(
        self, before: User, results: list[_Result], judge: Judge, withheld: list[StoredMention]
    ) -> None:
        distilled = [(r, r.distilled) for r in results if r.distilled]
        matters = any(found.spans or found.requests for _, found in distilled)
        facts = self._known_facts(before) if matters else None
        hidden = [echo for result, _ in distilled for echo in _echoes(result, withheld)]
        for result, found in distilled if facts else ():
            assert facts is not None
            self._foreground.give_way()
            with fork_guard, faults.guard("Relating a turn's facts"):
                hidden += self._settle(before, result, found, facts, judge)
        with self._db.write() as tx:
            if not (user := users.lock_unchanged(tx, before)):
                return
            rereading.later(tx, user, [r.entry.n for r in results if r.provisional])
            # If another process settled facts meanwhile, ours were compared with too few.
            stale = bool(facts and facts.unread(tx, user))
            for result in results:
                if result.vectors is not None and user.model == before.model:
                    entries.finish(tx, user, result.entry.n, EMBED, vectors=result.vectors or None)
            if stale:
                return
            saved = [_save(tx, user, result, found) for result, found in distilled]
            if facts:
                for ended in facts.take_endings():
                    mentions.end(tx, user, ended.id, ended.ended_at, ended.ended_by)
                outdatings.save(tx, user, facts.take_outdatings())
                users.facts_changed(tx, user)
            if hidden and any(saved):
                hiding.withhold(tx, user, hidden)
            if any(r.entry.kind == "facts" and found.requests for r, found in distilled):
                _keep_no_withheld_words(tx, user, results[0].entry, hidden)
                self._db.owe_scrub(tx)
        if facts and all(saved):
            facts.seq = user.seq
            self._cache.put(user.owner, "facts", facts)

    def _known_facts(self, user: User) -> KnownFacts:
        # Taken out of the cache, so that a failure leaves no half-changed copy there.
        facts: KnownFacts | None = self._cache.take(user.owner, "facts")
        if not facts or facts.stamp != (user.epoch, user.forgot_seq) or facts.seq > user.seq:
            facts = KnownFacts(user)
        # Only as far as `user` was read: anything later is a conflict for the commit to find.
        with self._db.read() as tx:
            unread = facts.unread(tx, user)
        facts.read(unread, user.seq)
        return facts

    def _settle(
        self, user: User, result: _Result, found: Distilled, facts: KnownFacts, judge: Judge
    ) -> list[StoredMention]:
        """Relate the entry's new facts to the others, and return the words that it takes back."""
        hidden = []
        if found.requests and not result.entry.relayed:
            with self._db.read() as tx:
                given = (result.entry, found, result.before, facts, judge)
                hidden = TakingBack(tx, user.owner, *given).words()
        skipped = {span.id for span in hidden} | {span.id for span in result.known if span.traits}
        for place, span in enumerate(found.spans):
            if span.status == HOLDS and span.traits and span.id not in skipped:
                found.spans[place] = facts.settle(span, judge)
        return hidden


def _one_run(todo: list[Stored]) -> list[Stored]:
    sizes = itertools.accumulate(len(entry.text) * (entry.role == "user") for entry in todo)
    return todo[: max(sum(size <= _CHARACTERS for size in sizes), 1)]


def _with_context(tx: Transaction, owner: str, todo: list[Stored]) -> list[_Result]:
    earlier = {e.n: entries.before(tx, owner, e) for e in todo if e.todo & DISTIL}
    numbers = {entry.n for entry in todo} | {own.n for _, own in earlier.values() if own}
    spans = mentions.by_entry(tx, owner, list(numbers), every=True)
    results = []
    for entry in todo:
        last, own = earlier.get(entry.n, (None, None))
        before = Before(last.text if last else "", own, spans[own.n] if own else ())
        results.append(_Result(entry, spans[entry.n], before))
    return results


def _embed(reader: Reader, bits: int, result: _Result) -> Reading:
    """Embed and tag the entry. Return the reading, which remembers the model's pass."""
    reading = reader.reading(result.entry.text, load=result.entry.role == "user")
    result.provisional = reading.provisional
    if result.entry.todo & bits & EMBED:
        # One text that cannot be read must not hold up all later ones. Its keywords still find it.
        result.vectors = b""
        with faults.guard("Reading a turn"):
            result.vectors = from_reading(reading, result.entry.role)
    if result.entry.todo & DISTIL and not is_decreed(result.entry, result.known):
        with faults.guard("Reading a turn"):
            result.tagged = tag(reading, result.before.text)
    return reading


def _distil(judge: Judge, result: _Result, reading: Reading) -> None:
    entry = result.entry
    result.distilled = Distilled(list(result.known), []) if entry.todo & DISTIL else None
    with faults.guard("Reading a turn"):
        if result.distilled and entry.role == "user":
            given = (result.tagged, entry, result.known, result.before, judge)
            result.distilled = distil(reading, *given)


def _echoes(result: _Result, withheld: list[StoredMention]) -> list[StoredMention]:
    """Return the sentences of a reply that repeat words which were taken back before it came."""
    if result.entry.role == "user":
        return []
    answered = [span for span in result.before.spans if span.status in HIDDEN]
    direct = [span for span in answered if span.status == WITHHELD] or answered
    return [
        hiding.echo_of(span.fact, result.entry, start, end)._replace(status=max(span.status, ECHO))
        for span in (*direct, *withheld)
        if span.at <= result.entry.at
        for start, end in Wording(span.text).repeats(result.entry.text, span in direct, True)
    ]


def _save(tx: Transaction, user: User, result: _Result, found: Distilled) -> bool:
    """Return False if another process has already distilled the entry."""
    fact = mentions.whole_fact(result.entry.text, found.spans)
    if finished := entries.finish(tx, user, result.entry.n, DISTIL, fact=fact):
        mentions.save(tx, user, [span for span in found.spans if span not in result.known])
    return finished


def _keep_no_withheld_words(
    tx: Transaction, user: User, request: Stored, hidden: list[StoredMention]
) -> None:
    """In facts-only mode, delete what was taken back, and the request to do so."""
    marks = mentions.by_entry(tx, user.owner, [request.n], every=True)[request.n]
    facts = {span.fact for span in hidden} | {span.fact for span in marks if span.status == MARK}
    numbers = {s.n for fact in facts for s in mentions.of_fact(tx, user.owner, fact, every=True)}
    for entry in entries.by_number(tx, user.owner, list(numbers)).values():
        if entry.kind == "facts":
            rewriting.cut(tx, user, entry.n, facts)
    users.text_deleted(tx, user)
