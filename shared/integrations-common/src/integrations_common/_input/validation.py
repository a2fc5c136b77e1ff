"""What every text goes through before a backend sees it: limits, cleaning and redaction."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, TypeVar

from integrations_common._input.redaction import MASK, redact, redact_value
from integrations_common.contract import limits
from integrations_common.contract.errors import InvalidInput
from integrations_common.contract.ids import fingerprint
from integrations_common.contract.types import Batch, Entry, Query, Turn
from integrations_common.prompt.block import strip_blocks
from integrations_common.prompt.excerpts import ends

T = TypeVar("T")

_TEXT_JSON_BYTES = limits.REQUEST_BYTES - 2**20  # the rest is for the turn's other fields
_LONGEST_ESCAPE = 12  # an emoji, as two \\u escapes


def listed(given: Iterable[T] | T, kind: type[T]) -> tuple[T, ...]:
    """Return one `kind`, or any number of them, as a tuple."""
    many = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    items: tuple[Any, ...] = tuple(given) if isinstance(given, Iterable) and many else (given,)
    for item in items:
        if not isinstance(item, kind):
            raise InvalidInput(f"Expected {kind.__name__}(...); got {type(item).__name__}.")
    return items


def storable(text: str) -> str:
    """Replace what no database can hold, in the same way for all of them."""
    if not limits.UNSTORABLE.search(text):
        return text
    rejoined = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return rejoined.replace("\x00", " ")


def admit(turn: Turn, redacting: bool, *, exported: bool = False) -> Turn:
    """Return the turn as it may be stored: checked, cleaned and, if `redacting`, redacted.

    The result would pass these checks a second time, so a server never refuses a turn that its
    client has already accepted.

    Raises:
        InvalidInput: It is past a limit, or its metadata is not JSON.
    """
    text = _fitted("A turn's text", storable(turn.text), limits.TURN_BYTES)
    if turn.id is not None:
        limits.check_id("A turn's id", turn.id)
    if turn.speaker is not None:
        limits.check_id("A turn's speaker", turn.speaker)
    text = strip_blocks(text)
    if redacting and (masked := redact(text)) != text:
        text = _fitted("A turn's text", masked, limits.TURN_BYTES)
    if not exported and len(text) * _LONGEST_ESCAPE > _TEXT_JSON_BYTES:
        name = "A turn's text, with its control characters escaped as in JSON,"
        limits.check_size(name, json.dumps(text), _TEXT_JSON_BYTES)
    if text is turn.text and turn.metadata is None:
        return turn
    return replace(turn, text=text, metadata=_admit_metadata(turn.metadata, redacting))


def admit_batch(batch: Batch, redacting: bool) -> Batch:
    """Check and clean each turn. Drop blank ones and, in facts-only mode, all but the user's."""
    limits.check_id("conversation_id", batch.conversation_id)
    admitted = (admit(turn, redacting) for turn in batch.turns)
    kept = (t for t in admitted if t.text.strip() and (t.role == "user" or not batch.facts_only))
    return replace(batch, turns=tuple(kept))


def admit_entry(entry: Entry, redacting: bool, facts_only: bool) -> Entry:
    """Return an export's entry as it may be stored."""
    listed([entry], Entry)
    if facts_only and entry.kind == "turn":
        raise InvalidInput("This export holds whole turns, and this memory keeps only facts.")
    turn = admit(entry.turn, redacting, exported=True)
    if turn.id is None or turn.at is None:
        raise InvalidInput("An exported entry has an id and a time; this one lacks one.")
    if entry.kind != "note" or entry.conversation_id is not None:
        limits.check_id("conversation_id", entry.conversation_id)
    if entry.namespace is not None:
        limits.check_id("An entry's namespace", entry.namespace)
    if entry.fingerprint is not None:
        limits.check_id("An entry's fingerprint", entry.fingerprint)
    end = 0
    for mention in entry.mentions or ():
        for name in filter(
            None, (mention.fact_id, mention.superseded_by, mention.category, mention.kind)
        ):
            limits.check_id("A fact's id or category", name)
        if not end <= mention.start < mention.end <= len(entry.turn.text):
            raise InvalidInput(f"A fact of entry {turn.id!r} lies outside its text, or overlaps.")
        end = mention.end
    # If cleaning changed the text, the facts' positions are wrong, so the facts must be found
    # again.
    mentions = entry.mentions if turn.text == entry.turn.text else None
    return replace(entry, turn=turn, mentions=mentions)


def admit_export(entries: Iterable[Entry], redacting: bool, facts_only: bool) -> list[Entry]:
    """Return all of an export's entries as they may be stored, or refuse them all."""
    admitted = [admit_entry(entry, redacting, facts_only) for entry in entries]
    prints: dict[tuple[str | None, ...], str] = {}
    for entry in admitted:
        ids = (entry.namespace, entry.conversation_id, entry.turn.id)
        mark = entry.fingerprint or fingerprint(entry.turn)
        if prints.setdefault(ids, mark) != mark:
            raise InvalidInput(f"Two different entries of a conversation have the id {ids[2]!r}.")
    return admitted


def admit_query(query: Query, redacting: bool) -> Query:
    """Check, redact and shorten a query.

    A long query keeps its start and its end, since the question is usually in one of them.
    """
    if not isinstance(query.text, str):
        raise InvalidInput(f"A query is a string; got {type(query.text).__name__}.")
    limits.check_count("limit", query.limit)
    if query.conversation_id is not None:
        limits.check_id("conversation_id", query.conversation_id)
    # Cut to a generous length, redact, and only then cut to the limit. Cutting to the limit first
    # could leave half of a secret, which redaction would not recognise.
    text = storable(ends(strip_blocks(query.text), 8 * limits.QUERY_CHARACTERS))
    text = ends(redact(text) if redacting else text, limits.QUERY_CHARACTERS).strip()
    return replace(query, text=text, now=admit_now(query.now))


def admit_now(now: datetime | None) -> datetime | None:
    """Keep the zone, which says what day "yesterday" was. A time with no zone is UTC."""
    if not isinstance(now, datetime | None):
        raise InvalidInput(f"`now` is a datetime; got {now!r}.")
    return now.replace(tzinfo=UTC) if now and now.utcoffset() is None else now


def _admit_metadata(metadata: Mapping[str, Any] | None, redacting: bool) -> dict[str, Any] | None:
    if not metadata:
        return None
    if not isinstance(metadata, Mapping):
        raise InvalidInput(f"A turn's metadata is a dict; got {type(metadata).__name__}.")
    try:
        text = json.dumps(dict(metadata), ensure_ascii=False, allow_nan=False, default=str)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"A turn's metadata must be JSON: {error}") from None
    name = "A turn's metadata"
    copy: dict[str, Any] = json.loads(_fitted(name, storable(text), limits.METADATA_BYTES))
    limits.check_depth(copy)
    if redacting and (masked := redact_value(copy)) != copy:
        text = json.dumps(masked, ensure_ascii=False)
        copy = json.loads(_fitted(name, text, limits.METADATA_BYTES))
    return copy


def _fitted(name: str, text: str, limit: int) -> str:
    """Refuse a text that is over `limit` bytes, unless only redaction's masks made it so.

    A mask can be longer than the secret that it replaces. Then each mask is shortened to `*`.
    """
    try:
        limits.check_size(name, text, limit)
    except InvalidInput:
        text = text.replace(MASK, "*")
        limits.check_size(name, text, limit)
    return text
