"""Hiding a fact's words and their echoes from reads. Nothing is deleted, so it can be undone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from memwell.edits.rewriting import rewrite
from memwell.facts.echoes import Wording
from memwell.store import entries, mentions, users
from memwell.store.database import Transaction
from memwell.store.entries import Stored
from memwell.store.mentions import ECHO, HIDDEN, HOLDS, WITHHELD, StoredMention
from memwell.store.users import User
from memwell.text.sentences import trimmed

_OTHERS_CHECKED = 200


def echoes(
    tx: Transaction, owner: str, stated: Sequence[StoredMention], *, loosely: bool
) -> Iterator[StoredMention]:
    """Yield each sentence in which the assistant or a tool repeated one of these mentions.

    With `loosely`, one shared word is enough in the replies to the turn itself.
    """
    for text in dict.fromkeys(span.text for span in stated):
        same = [span for span in stated if span.text == text]
        wording = Wording(text)
        direct = {reply.n: reply for s in same for reply in entries.replies(tx, owner, s.n)}
        first = min(span.at for span in same)
        later = entries.containing(tx, owner, wording.clues, by_user=False, since=first)
        for entry in {**{entry.n: entry for entry in later}, **direct}.values():
            if entry.namespace == same[0].namespace or same[0].namespace is None:
                for start, end in wording.repeats(entry.as_said, entry.n in direct, loosely):
                    yield echo_of(same[0].fact, entry, start, end)


def echo_of(fact: str, entry: Stored, start: int, end: int) -> StoredMention:
    return mentions.span_of(entry, start, end)._replace(fact=fact, status=ECHO)


def covering(
    entry: Stored, spans: Sequence[StoredMention], start: int, end: int
) -> list[StoredMention]:
    """Return mentions that withhold `start:end` of a turn: its facts, and the words around them.

    `spans` are the turn's mentions so far. With no fact among them, the words are listed as one.
    """
    inside = [s for s in spans if s.start < end and start < s.finish]
    stated = [s._replace(status=WITHHELD) for s in inside if s.status <= WITHHELD]
    rest = _gaps(
        mentions.span_of(entry, start, end),
        [s for s in inside if s.status in HIDDEN] + stated,
        entry,
    )
    if stated:
        return stated + [span._replace(fact=stated[0].fact, status=ECHO) for span in rest]
    return [span._replace(status=WITHHELD, kind="self") for span in rest]


def withhold(tx: Transaction, user: User, chosen: Sequence[StoredMention]) -> None:
    """Hide these words, every other mention of their facts, and the echoes of both."""
    facts = {span.fact for span in chosen if span.status == WITHHELD}
    stored = [s for fact in facts for s in mentions.of_fact(tx, user.owner, fact, every=True)]
    stated = [s._replace(status=WITHHELD) for s in stored if s.status <= WITHHELD]
    stated += [span for span in chosen if span.status == WITHHELD]
    own = {span.n for span in stated}  # a withheld reply is no echo of itself
    repeated = [echo for echo in echoes(tx, user.owner, stated, loosely=True) if echo.n not in own]
    apply(tx, user, [*chosen, *stated, *repeated])


def reveal(tx: Transaction, user: User, spans: Sequence[StoredMention]) -> None:
    """Make the fact that has these mentions hold, and show the words that were hidden with it."""
    stated = [span._replace(status=HOLDS) for span in spans if span.status <= WITHHELD]
    shown = [span for span in spans if span.status == ECHO]
    apply(tx, user, stated, dropped=shown)
    # One sentence can repeat two facts, and stays hidden while either is withheld.
    if numbers := {span.n for span in shown}:
        others = mentions.latest_withheld(tx, user.owner, _OTHERS_CHECKED)
        found = echoes(tx, user.owner, others, loosely=True)
        apply(tx, user, [echo for echo in found if echo.n in numbers])


def apply(
    tx: Transaction,
    user: User,
    changed: Iterable[StoredMention],
    dropped: Sequence[StoredMention] = (),
) -> None:
    """Save mentions that change which words are shown. A new one yields to those that are there."""
    by_entry = defaultdict(list, {span.n: list[StoredMention]() for span in dropped})
    for span in changed:
        by_entry[span.n].append(span)
    gone = {span.id for span in dropped}
    for n, new in by_entry.items():
        entry = entries.by_number(tx, user.owner, [n])[n]
        stored = mentions.by_entry(tx, user.owner, [n], every=True)[n]
        hides = [span for span in new if span.status in HIDDEN]
        marks = {
            s.id for s in stored if s.status == mentions.MARK and any(overlap(s, h) for h in hides)
        }
        kept = {span.id: span for span in stored if span.id not in gone | marks}
        for span in new:
            is_update = span.id in kept and (span.status != ECHO or kept[span.id].fact == span.fact)
            parts = [span] if is_update else _gaps(span, list(kept.values()), entry)
            kept |= {part.id: part for part in parts}
        rewrite(tx, user, entry, entry.as_said, list(kept.values()))
    users.text_deleted(tx, user)


def overlap(one: StoredMention, other: StoredMention) -> bool:
    return one.n == other.n and one.start < other.finish and other.start < one.finish


def _gaps(span: StoredMention, taken: list[StoredMention], entry: Stored) -> list[StoredMention]:
    """Return the parts of `span` that no other mention covers, since mentions never overlap."""
    inside = sorted((s.start, s.finish) for s in taken if overlap(s, span))
    if not inside:
        return [span]
    starts, ends = (
        [span.start, *(end for _, end in inside)],
        [*(start for start, _ in inside), span.finish],
    )
    gaps = (trimmed(entry.as_said, a, b) for a, b in zip(starts, ends, strict=True) if a < b)
    parts = (mentions.span_of(entry, a, b) for a, b in gaps if a < b)
    return [part._replace(fact=span.fact, status=span.status, kind=span.kind) for part in parts]
