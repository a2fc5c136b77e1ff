"""An example request for each route, for the API page and for `/openapi.json`."""

import json
import shlex
from collections.abc import Mapping
from typing import Any

_ASKED = {"query": "What should I not eat?"}
_FACT = {"id": "FACT_ID"}
_CHAT = {"conversation_id": "chat-1"}
_SESSION = {"session_key": "chat-2"}
_TURN = {"role": "user", "text": "I am allergic to walnuts.", "id": "t1"}

BODIES: dict[str, dict[str, Any]] = {
    "/v1/record": {"turns": [_TURN | {"metadata": {"product": "recipes"}}], **_CHAT},
    "/v1/recall": {**_ASKED, "limit": 5, "where": {"product": "recipes"}},
    "/v1/recollect": _ASKED,
    "/v1/context": {**_ASKED, "budget": 500},
    "/v1/flush": {"timeout": 10},
    "/v1/pending": {},
    "/v1/facts": {"include_superseded": True, "since": "2025-01-01"},
    "/v1/history": _CHAT,
    "/v1/conversations": {},
    "/v1/persona": {},
    "/v1/scenes": {"namespace": "billing"},
    "/v1/compaction": {**_CHAT, "budget": 500, "keep": 4},
    "/v1/remember": {"text": "I am in room 12.", "expires_at": "2099-01-01T12:00:00Z"},
    "/v1/get": _FACT,
    "/v1/update": {**_FACT, "text": "I am allergic to all nuts."},
    "/v1/pin": _FACT,
    "/v1/unpin": _FACT,
    "/v1/reinstate": _FACT,
    "/v1/withhold": _FACT,
    "/v1/forget": _FACT,
    "/v1/forget_conversation": _CHAT,
    "/v1/erase": {},
    "/v1/erasure": {},
    "/v1/export": {},
    "/v1/restore": {
        "entries": [{"kind": "turn", **_CHAT, "turn": _TURN | {"at": "2025-03-10T09:00:00Z"}}]
    },
    "/v1/users": {"tenant_id": "acme", "limit": 100},
    "/v1/erase_tenant": {"tenant_id": "acme"},
    "/v1/expire": {"before": "2020-01-01", "tenant_id": "acme"},
    "/capture": {**_SESSION, "user_content": "I keep bees.", "assistant_content": "Noted."},
    "/recall": {**_SESSION, **_ASKED},
    "/search/memories": {**_ASKED, "limit": 5},
    "/search/conversations": {**_SESSION, **_ASKED},
    "/session/end": _SESSION,
}


def curl(path: str, route: Mapping[str, Any]) -> str:
    """Return a shell command for a route of the OpenAPI description."""
    lines = [f'curl "$SERVER{path}"']
    if "security" in route:
        lines.append('-H "Authorization: Bearer $MEMWELL_TOKEN"')
    if "requestBody" in route:
        lines.append(f"-d {shlex.quote(json.dumps(BODIES[path]))}")
    return " \\\n  ".join(lines)
