"""Deletions that must reach an outbox which the deleting program does not use.

A memwell store refuses a write that was made before its user was erased. A hosted service cannot do
that. So an erase leaves a note, a small file in this machine's data folder, which every outbox on
the machine reads before it delivers. The note's name is a hash of the service and the user, and the
note holds only a time.
"""

import json
import secrets
from dataclasses import astuple
from pathlib import Path

from integrations_common._outbox.file import open_file
from integrations_common._outbox.spill import Spill
from integrations_common.contract.backend import Backend
from integrations_common.contract.ids import seed
from integrations_common.contract.moments import Moment, check_made_after
from integrations_common.contract.types import Batch, Scope


def note_erasure(backend: Backend, scope: Scope, outbox: Path) -> None:
    """Write the note, unless the program chose its own outbox file in place of the default."""
    if not backend.deduplicates and outbox == backend.outbox_file():
        note = _note(backend, scope)
        note.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = note.with_suffix(f".{secrets.token_hex(8)}")
        draft.write_text(json.dumps(astuple(Moment.now())), "ascii")
        draft.replace(note)


def noted_erasure(backend: Backend, scope: Scope) -> Moment | None:
    """Return when this machine last erased the user from a hosted service."""
    if backend.deduplicates:
        return None
    try:
        return Moment(*json.loads(_note(backend, scope).read_text("ascii")))
    except (OSError, ValueError):  # there is none, or this account has no data folder
        return None


def check_not_erased(backend: Backend, scope: Scope, batch: Batch) -> None:
    """Raise `Erased` or `MaybeErased` if the batch is older than the noted erasure."""
    if erased := noted_erasure(backend, scope):
        check_made_after(batch.made.age(), erased.age().seconds)


def drop_queued(outbox: Path, conversation_id: str) -> None:
    """Delete all that waits in this outbox under that conversation id, whoever its user is."""
    if not outbox.exists():
        return
    spill = Spill(outbox)
    spill.remove(
        file
        for file, entry in spill.read_all()
        if json.loads(entry.batch)["conversation_id"] == conversation_id
    )
    file = open_file(outbox)
    with file.write() as db:
        db.execute(
            "DELETE FROM queue WHERE json_extract(batch, '$.conversation_id') = ?",
            (conversation_id,),
        )
        file.owe_scrub(db)
    file.scrub()


def _note(backend: Backend, scope: Scope) -> Path:
    return backend.outbox_file().parent / "erased" / seed(backend.destination, scope.key)
