"""Our own exports: the file of `memwell export`, and a saved reply of the server's `/v1/export`.

Both have one entry a line. Every later memwell must still read version 1.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime

from pydantic import TypeAdapter

from integrations_common.contract.types import Entry, Scope
from integrations_common.engine_support import admit_entry
from memwell.importers.chat import Name, Shape
from memwell.importers.document import Node

FORMAT = "memwell-export"
VERSION = 2

_SECOND_EXPORT = "a second export starts here. Give each its own file."
# JSON allows these unescaped, but terminals obey them or tools split lines at them.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029]")


@dataclass(frozen=True, slots=True)
class Backup:
    scope: Scope | None
    """None if the file does not say whose entries they are."""
    entries: Sequence[Entry]


class _Version(Shape):
    version: int


class _Header(Shape):
    user_id: str
    tenant_id: Name = None
    entries: int | None = None


def lines(backup: Backup) -> Iterator[bytes]:
    assert backup.scope is not None
    who = {"user_id": backup.scope.user_id, "tenant_id": backup.scope.tenant_id}
    header = {"format": FORMAT, "version": VERSION, **who}
    yield _line(header | {"entries": len(backup.entries)})
    yield from (_line(asdict(entry)) for entry in backup.entries)


def starts_export(node: Node) -> bool:
    return _is_header(node) or (node.has("entry") and node["entry"].has("turn"))


def read(nodes: Sequence[Node]) -> Backup:
    return _read_file(nodes[0], nodes[1:]) if _is_header(nodes[0]) else _read_reply(nodes)


def _is_header(node: Node) -> bool:
    return node.has("format") and node.value["format"] == FORMAT


def _read_file(first: Node, rest: Sequence[Node]) -> Backup:
    if (version := first.parse(TypeAdapter(_Version)).version) > VERSION:
        raise first.bad(
            f"the export has format version {version}, and this memwell reads up to {VERSION}. "
            "Upgrade memwell."
        )
    header = first.parse(TypeAdapter(_Header))
    if second := next(filter(_is_header, rest), None):
        raise second.bad(_SECOND_EXPORT)
    entries = _entries(rest)
    if len(rest) < (header.entries or 0):
        raise first.bad(
            f"the export is cut short: it has {len(rest):,} of {header.entries:,} entries. To "
            "import what there is, delete `entries` from this line."
        )
    return Backup(Scope(header.user_id, header.tenant_id), entries)


def _read_reply(nodes: Sequence[Node]) -> Backup:
    *body, last = nodes
    if not last.has("done") or last.value["done"] is not True:
        raise last.bad(
            'the export is cut short: its last line is not {"done": true}. To import what there '
            "is, add that line."
        )
    if odd := next((node for node in body if not node.has("entry")), None):
        raise odd.bad(_SECOND_EXPORT if odd.has("done") else "the line has no `entry`.")
    return Backup(None, _entries([node["entry"] for node in body]))


def _entries(nodes: Sequence[Node]) -> list[Entry]:
    shape = TypeAdapter(Entry)
    entries: dict[tuple[str | None, ...], Entry] = {}
    for node in nodes:
        entry = node.parse(shape)
        with node.blamed():
            admit_entry(entry, redacting=False, facts_only=False)
        ids = (entry.namespace, entry.conversation_id, entry.turn.id)
        if entries.setdefault(ids, entry) != entry:
            raise node.bad(f"an earlier entry of this conversation has the id {entry.turn.id!r}.")
    return list(entries.values())


def _line(value: object) -> bytes:
    text = json.dumps(value, ensure_ascii=False, default=datetime.isoformat)
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode() + b"\n"
