"""Turns together with the facts that they state, for a person who checks a memory."""

from collections.abc import Sequence
from dataclasses import dataclass

from integrations_common.contract.types import Fact, TurnRef
from memwell.engine import corrections
from memwell.store import conversations, entries, mentions
from memwell.store.conversations import ConversationRef
from memwell.store.database import Database, Transaction
from memwell.store.entries import Stored

_TURNS_BEFORE = 5


@dataclass(frozen=True, slots=True)
class Line:
    entry: Stored
    facts: list[Fact]


@dataclass(frozen=True, slots=True)
class Stretch:
    """Part of a conversation. `earlier` and `later` are where the parts beside it start, if any."""

    lines: list[Line]
    earlier: int | None
    later: int | None


def stretch(
    db: Database, owner: str, wanted: ConversationRef, start: int, size: int, around: str | None
) -> Stretch:
    """Return `size` turns from place `start` on, or from just before the turn `around`."""
    with db.read() as tx:
        if around is not None:
            id = entries.entry_id(owner, wanted.id, around, wanted.namespace)
            for turn in entries.by_id(tx, owner, id):
                start = max(turn.place - _TURNS_BEFORE, 0)
        found = conversations.living(tx, owner, wanted, start, size + 1)
        return Stretch(
            _lines(tx, owner, found[:size]),
            earlier=max(start - size, 0) if start else None,
            later=found[size].place if found[size:] else None,
        )


def stating(db: Database, owner: str, fact: str) -> list[Stored]:
    """Return the turns and notes that state a fact, in any of its wordings, oldest first."""
    with db.read() as tx:
        numbers = [span.n for span in corrections.mentions_of(tx, owner, fact)]
        found = entries.by_number(tx, owner, numbers)
    return [found[n] for n in dict.fromkeys(numbers) if found[n].role == "user"]


def facts_among(db: Database, owner: str, ids: Sequence[str]) -> set[str]:
    with db.read() as tx:
        return {fact.id for fact in mentions.facts(tx, owner, ids)}


def lines_at(db: Database, owner: str, turns: Sequence[TurnRef]) -> list[Line]:
    ids = [entries.entry_id(owner, t.conversation_id, t.turn_id, t.namespace) for t in turns]
    with db.read() as tx:
        return _lines(tx, owner, [e for id in ids for e in entries.by_id(tx, owner, id) if e.text])


def _lines(tx: Transaction, owner: str, turns: list[Stored]) -> list[Line]:
    spans = mentions.by_entry(tx, owner, [turn.n for turn in turns], every=True)
    ids = {
        turn.n: dict.fromkeys(span.fact for span in spans[turn.n] if span.status != mentions.ECHO)
        for turn in turns
        if turn.role == "user"
    }
    wanted = list({id for some in ids.values() for id in some})
    facts = {fact.id: fact for fact in mentions.facts(tx, owner, wanted, withheld=True)}
    return [Line(turn, [facts[id] for id in ids.get(turn.n, ()) if id in facts]) for turn in turns]
