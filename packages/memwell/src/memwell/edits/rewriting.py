"""Replacing an entry's text or mentions, together with all that is derived from them."""

from collections.abc import Collection, Iterable, Sequence

from memwell.recall.index.terms import keywords
from memwell.store import entries, mentions, summaries
from memwell.store.database import Transaction
from memwell.store.entries import Stored
from memwell.store.mentions import HIDDEN, StoredMention
from memwell.store.schema import DISTIL, EMBED
from memwell.store.users import User


def shown(text: str, spans: Iterable[StoredMention]) -> str:
    """Return the text with spaces in place of its hidden words, so that no position moves."""
    parts, done = [], 0
    for span in spans:
        if span.status in HIDDEN:
            parts += [text[done : span.start], " " * (span.finish - span.start)]
            done = span.finish
    return "".join(parts) + text[done:]


def rewrite(
    tx: Transaction, user: User, entry: Stored, text: str, spans: Sequence[StoredMention]
) -> None:
    """Store `text` as what was said, with `spans` as all its mentions."""
    spans = sorted(spans, key=lambda span: span.start)
    before = mentions.delete_of_entry(tx, user, entry.n)
    mentions.save(tx, user, spans)
    visible = shown(text, spans)
    searchable = mentions.has_words(visible) or visible == text
    entries.change(
        tx,
        user,
        entry.n,
        todo=entry.todo & ~EMBED | EMBED * searchable,
        fact=mentions.whole_fact(visible, spans),
        keywords=keywords(visible) if searchable else None,
        vectors=None,
        text=visible,
        said=None if visible == text else text,
    )
    summaries.drop(tx, user, entry)
    mentions.lift_endings_by(tx, user, before)


def bury(tx: Transaction, user: User, entry: Stored) -> None:
    """Leave a tombstone, so that a replay does not bring the entry back."""
    before = mentions.delete_of_entry(tx, user, entry.n)
    entries.make_tombstone(tx, user, entry.n)
    summaries.drop(tx, user, entry)
    mentions.lift_endings_by(tx, user, before)


def cut(tx: Transaction, user: User, n: int, facts: Collection[str]) -> None:
    """Delete the words of these facts from an entry, and keep its other sentences."""
    entry = entries.by_number(tx, user.owner, [n])[n]
    said = entry.as_said
    text, done, kept = "", 0, []
    for span in mentions.by_entry(tx, user.owner, [n], every=True)[n]:
        text += said[done : span.start]
        done = span.finish
        if span.fact in facts:
            while done < len(said) and said[done].isspace() and not text[-1:].strip():
                done += 1
        else:
            kept.append(span._replace(start=len(text), finish=len(text) + len(span.text)))
            text += span.text
    text += said[done:]
    if not kept and not mentions.has_words(text):
        bury(tx, user, entry)
        return
    text = text[: max([len(text.rstrip()), *(span.finish for span in kept)])]
    rewrite(tx, user, entry if kept else entry._replace(todo=entry.todo & ~DISTIL), text, kept)
