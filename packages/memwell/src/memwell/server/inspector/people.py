"""Finding a user, and exporting or erasing all of their memory."""

from difflib import get_close_matches
from itertools import islice

from starlette.responses import Response

from integrations_common.contract.types import Scope
from memwell.engine.retention import each_user
from memwell.importers.backup import Backup, lines
from memwell.server.inspector.visit import PAGE_SIZE, Visit

_SEARCHED_FOR_SIMILAR = 20_000  # an exact id is found among any number, by its hash
_SUGGESTIONS = 20


def users(visit: Visit) -> Response:
    name, tenant = visit.get("find"), visit.get("in")
    admin = visit.access.admin(visit.token)
    page = admin.user_page(tenant, user_id=name, after=visit.get("after"), limit=PAGE_SIZE)
    if name and not page.users:
        return visit.render("users.html", 404, page=page, similar=_similar(visit, name))
    if name and len(page.users) == 1 and not visit.get("after"):
        return visit.go(user=name, tenant=page.users[0].tenant_id)
    return visit.render("users.html", page=page, similar=[])


def data(visit: Visit) -> Response:
    memory = visit.memory
    facts = memory.facts(include_superseded=True, include_withheld=True)
    return visit.show("data.html", conversations=memory.conversations(), facts=len(facts))


def export(visit: Visit) -> Response:
    visit.require_user()
    backup = Backup(visit.memory.scope, list(visit.memory.export()))
    download = {"Content-Disposition": 'attachment; filename="memwell-export.jsonl"'}
    return Response(b"".join(lines(backup)), headers=download, media_type="application/x-ndjson")


def erase(visit: Visit) -> Response:
    with visit.changing() as memory:
        memory.erase()
    if visit.token.scope:
        return visit.go(done="erase")
    return visit.go("users", user=None, tenant=None, done="erase")


def _similar(visit: Visit, name: str) -> list[Scope]:
    """Return users of any tenant whose ids hold `name`, or are spelled nearly like it."""
    everyone = list(islice(each_user(visit.engine.db, None), _SEARCHED_FOR_SIMILAR))
    typed, ids = name.strip().casefold(), {each.user_id.casefold() for each in everyone}
    near = sorted((id for id in ids if typed in id), key=lambda id: (len(id), id))[:_SUGGESTIONS]
    near = near or get_close_matches(typed, ids, _SUGGESTIONS, cutoff=0.75)
    found = [each for each in everyone if each.user_id.casefold() in near]
    return sorted(found, key=lambda each: near.index(each.user_id.casefold()))[:_SUGGESTIONS]
