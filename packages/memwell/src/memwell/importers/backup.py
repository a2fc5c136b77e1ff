"""Our own export: a header, then one entry a line. Every later version must read version 1."""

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

# JSON allows these unescaped, but terminals obey them or tools split lines at them.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029]")


@dataclass(frozen=True, slots=True)
class Backup:
    scope: Scope
    entries: Sequence[Entry]


class _Version(Shape):
    version: int


class _Header(Shape):
    user_id: str
    tenant_id: Name = None
    entries: int | None = None


def lines(backup: Backup) -> Iterator[bytes]:
    who = {"user_id": backup.scope.user_id, "tenant_id": backup.scope.tenant_id}
    header = {"format": FORMAT, "version": VERSION, **who}
    yield _line(header | {"entries": len(backup.entries)})
    yield from (_line(asdict(entry)) for entry in backup.entries)


def is_header(node: Node) -> bool:
    return node.has("format") and node.value["format"] == FORMAT


def read(first: Node, rest: Sequence[Node]) -> Backup:
    if (version := first.parse(TypeAdapter(_Version)).version) > VERSION:
        raise first.bad(
            f"the export has format version {version}, and this memwell reads up to {VERSION}. "
            "Upgrade memwell."
        )
    header = first.parse(TypeAdapter(_Header))
    shape = TypeAdapter(Entry)
    entries: dict[tuple[str | None, ...], Entry] = {}
    for node in rest:
        if is_header(node):
            raise node.bad("a second export starts here. Give each its own file.")
        entry = node.parse(shape)
        with node.blamed():
            admit_entry(entry, redacting=False, facts_only=False)
        if (
            entries.setdefault((entry.namespace, entry.conversation_id, entry.turn.id), entry)
            != entry
        ):
            raise node.bad(f"an earlier entry of this conversation has the id {entry.turn.id!r}.")
    if len(rest) < (header.entries or 0):
        raise first.bad(
            f"the export is cut short: it has {len(rest):,} of {header.entries:,} entries. To "
            "import what there is, delete `entries` from this line."
        )
    return Backup(Scope(header.user_id, header.tenant_id), list(entries.values()))


def _line(value: object) -> bytes:
    text = json.dumps(value, ensure_ascii=False, default=datetime.isoformat)
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode() + b"\n"
