"""Deleting a fact, a turn or a conversation, after showing what that takes and leaves."""

import operator
import re
from itertools import takewhile

from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from integrations_common.contract import limits
from memwell.engine.preview import Preview
from memwell.server.inspector.visit import Visit

_BETWEEN_CLAUSES = re.compile(r"(?<=[.!?,;。\n])(\s*)")


def ask(visit: Visit) -> Response:
    if not (preview := _preview(visit)):
        raise HTTPException(404, "There is no such memory. It may have been deleted already.")
    return visit.show("forget.html", preview=preview, page=visit.paged(preview.turns), cut=_cut)


def forget(visit: Visit) -> Response:
    """Delete only what the person was shown."""
    conversation = visit.get("conversation")
    listing = "conversations" if conversation else "facts"
    with visit.changing() as memory:
        if not (preview := _preview(visit)):
            return visit.go(listing, done="gone")
        if preview.digest != visit.form.get("shown"):
            return RedirectResponse(visit.again(done="changed"), 303)
        if conversation:
            memory.forget_conversation(conversation)
        else:
            memory.forget(visit.get("id") or "")
    return visit.go(listing, done="forget")


def _preview(visit: Visit) -> Preview | None:
    scope = visit.memory.scope
    if conversation := visit.get("conversation"):
        limits.check_id("The conversation's id", conversation)
        return visit.engine.preview_forget_conversation(scope, conversation)
    return visit.engine.preview_forget(scope, limits.check_id("The id", visit.get("id") or ""))


def _cut(text: str, left: str) -> tuple[str, str, str]:
    """Split `text` into the clauses before the first that changes, the middle, and the rest."""
    old, new = _BETWEEN_CLAUSES.split(text), _BETWEEN_CLAUSES.split(left) if left else []
    start = _alike(old, new)
    end = len(old) - _alike(old[start:][::-1], new[start:][::-1])
    return "".join(old[:start]), "".join(old[start:end]), "".join(old[end:])


def _alike(first: list[str], second: list[str]) -> int:
    """Count the items with which both lists begin."""
    return sum(takewhile(bool, map(operator.eq, first, second)))
