"""Adding and correcting facts. Sending a form twice has the effect of sending it once."""

from starlette.responses import Response

from integrations_common import InvalidInput, Memory, Turn
from integrations_common.engine_support import validation
from memwell.server.inspector.visit import Visit

_ACTIONS = {"pin": Memory.pin, "unpin": Memory.unpin, "reinstate": Memory.reinstate}


def add(visit: Visit) -> Response:
    visit.require_user()
    text, namespace = _typed(visit), visit.form.get("namespace", "").strip() or None
    scope = visit.memory.scope
    with visit.changing():
        memory = visit.access.memory(visit.token, scope.user_id, scope.tenant_id, namespace)
        wanted = (text, "user", namespace, None)
        same = [
            f for f in memory.facts() if (f.text, f.source, f.namespace, f.expires_at) == wanted
        ]
        fact = same[0] if same else memory.remember(text)
    return visit.go("fact", id=fact.id, done="add")


def correct(visit: Visit) -> Response:
    id, action = visit.get("id") or "", visit.form.get("action", "")
    with visit.changing() as memory:
        if action in _ACTIONS:
            _ACTIONS[action](memory, id)
        elif action != "edit":
            raise InvalidInput("That form names no change that the inspector knows.")
        elif memory.get(id).text != _typed(visit):
            memory.update(id, _typed(visit))
    return visit.go("fact", id=id, done=action)


def _typed(visit: Visit) -> str:
    """Return the form's text as it would be stored. A browser ends its lines with CR LF."""
    text = visit.form.get("text", "").replace("\r\n", "\n")
    return validation.admit(Turn("user", text), visit.memory.redact).text.strip()
