"""What a person changes by hand. It outranks the classifier, and an export carries it."""

import secrets
import time
from collections.abc import Callable
from dataclasses import replace

from integrations_common.contract.errors import NotFound
from integrations_common.contract.types import ASSISTANT, Entry, Fact, Scope, Source
from memwell.edits import hiding
from memwell.recall.index.terms import keywords
from memwell.store import entries, mentions, users
from memwell.store.database import Transaction, from_micros
from memwell.store.entries import Stored
from memwell.store.mentions import ECHO, FOR_EVER, HOLDS, REWORDED, WITHHELD, StoredMention
from memwell.store.schema import DISTIL, EMBED
from memwell.store.users import User, owner_of

Change = Callable[[Transaction, User, list[StoredMention]], None]


def is_within(scope: Scope, namespace: str | None) -> bool:
    return scope.namespace is None or namespace in (None, scope.namespace)


def get(tx: Transaction, scope: Scope, id: str) -> Fact:
    fact = _within(tx, scope, id)[0].fact
    return mentions.facts(tx, owner_of(scope), [fact], withheld=True)[0]


def correct(tx: Transaction, scope: Scope, id: str, change: Change) -> Fact:
    user = users.lock(tx, owner_of(scope))
    spans = _within(tx, scope, id)
    assert user is not None
    change(tx, user, spans)
    return get(tx, scope, id)


def _within(tx: Transaction, scope: Scope, id: str) -> list[StoredMention]:
    spans = mentions_of(tx, owner_of(scope), id)
    if not spans or not all(is_within(scope, s.namespace) for s in spans if s.status <= WITHHELD):
        raise NotFound(f"There is no fact with the id {id!r}. `facts()` lists the ids.")
    return spans


def mentions_of(tx: Transaction, owner: str, id: str) -> list[StoredMention]:
    """Return all the mentions of a fact, hidden ones too."""
    # A note that was merged into an older fact is still known by the id that `remember` gave.
    merged = (note.fact for note in entries.notes_remembered_as(tx, owner, id) if note.fact)
    for fact in (id, *merged):
        spans = mentions.of_fact(tx, owner, fact, every=True)
        if any(span.status <= WITHHELD for span in spans):
            return spans
    return []


def reinstate(tx: Transaction, user: User, spans: list[StoredMention]) -> None:
    kept = [s._replace(ended_at=None, ended_by=None, spared_until=FOR_EVER) for s in spans]
    hiding.reveal(tx, user, kept)
    # A fact that never held has not been compared with the others yet.
    mentions.settle_again(tx, user, [s for s in spans if HOLDS < s.status <= WITHHELD])


def pin(tx: Transaction, user: User, spans: list[StoredMention]) -> None:
    reinstate(tx, user, [span._replace(pin=1) for span in spans])


def unpin(tx: Transaction, user: User, spans: list[StoredMention]) -> None:
    mentions.save(tx, user, [span._replace(pin=-1) for span in spans])
    users.text_deleted(tx, user)


def withhold(tx: Transaction, scope: Scope, id: str) -> None:
    """`id` is a fact's, or that of a hit which is a whole turn."""
    owner = owner_of(scope)
    user = users.lock(tx, owner)
    turns = [e for e in entries.by_id(tx, owner, id) if e.text and is_within(scope, e.namespace)]
    if turns:
        spans = mentions.by_entry(tx, owner, [turns[0].n], every=True)[turns[0].n]
        chosen = hiding.covering(turns[0], spans, 0, len(turns[0].text))
    else:
        chosen = [
            s._replace(status=WITHHELD) for s in _within(tx, scope, id) if s.status <= WITHHELD
        ]
    assert user is not None
    hiding.withhold(tx, user, [span._replace(withheld_by=mentions.FINAL) for span in chosen])


def update(
    tx: Transaction, user: User, spans: list[StoredMention], text: str, source: Source | None
) -> None:
    """Keep the new wording as a note of the same fact, and hide the old one and its echoes."""
    stated = [span for span in spans if span.status <= WITHHELD]
    last = stated[-1]
    origin = entries.by_number(tx, user.owner, [last.n])[last.n]
    old = [*stated, *(s for s in spans if s.status == ECHO)]
    old += hiding.echoes(tx, user.owner, stated, loosely=False)
    hiding.apply(
        tx, user, [span._replace(status=REWORDED, ended_at=None, ended_by=None) for span in old]
    )
    note = replace(origin.turn(), role="user", text=text, id=secrets.token_hex(16))
    if source == "assistant":
        note = replace(note, speaker=ASSISTANT, relayed=True)
    expires_at = None if origin.expires_at is None else from_micros(origin.expires_at)
    entry = Entry("note", None, note, last.fact, None, origin.namespace, expires_at)
    stored = entries.insert(tx, user, user.seq, 0, entry, keywords(text), EMBED | DISTIL)
    spared = max(time.time_ns() // 1000, *(span.spared_until or 0 for span in stated))
    pin = next((span.pin for span in stated if span.pin), 0)
    span = mentions.span_of(stored, 0, len(text), last.category)
    mentions.save(tx, user, [span._replace(fact=last.fact, pin=pin, spared_until=spared)])


def rewordings_resting_on(tx: Transaction, owner: str, entry: Stored) -> list[Stored]:
    """Return the notes in which `update` reworded a fact that only this entry stated."""
    own = mentions.by_entry(tx, owner, [entry.n], every=True)[entry.n]
    resting = []
    for fact in {span.fact for span in own if span.status == REWORDED}:
        old = [s.n for s in mentions.of_fact(tx, owner, fact, every=True) if s.status == REWORDED]
        # A note that was the fact's first statement has the fact's id too.
        notes = {x.n: x for x in entries.notes_remembered_as(tx, owner, fact) if x.n > min(old)}
        others = entries.by_number(tx, owner, [n for n in old if n not in notes]).values()
        if [each.n for each in others if each.role == "user"] == [entry.n]:
            resting += [note for note in notes.values() if note.text]
    return resting
