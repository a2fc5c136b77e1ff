"""Converting a turn to a capture, which is TDAM's word for a write, and back again.

Each turn is sent as a TDAM session of its own. TDAM distils (extracts facts from) a session's first
capture immediately, but later ones only past a threshold or a timer. The session key also carries
the turn's fields that TDAM has no place for, such as its speaker.
"""

import re
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, urlencode

from integrations_common.backends.attribution import TEAM_REPORT
from integrations_common.contract.errors import InvalidInput
from integrations_common.contract.ids import seed
from integrations_common.contract.limits import ID_CHARACTERS
from integrations_common.contract.types import Turn

_OURS = "memwell?"
_NEVER_DISTILLED = "temp:"

# TDAM learns only from the user's role, so an agent's finding is sent in that role, in the first
# person.
_REPORT = 'I\'m "{}" from the agent team. Reporting my completed work:\n\n'
_CREDIT = re.compile(
    TEAM_REPORT
    + r'|Finding of agent "([^\n]{1,512}?)": '  # how a memwell server gives a report back
)

# TDAM deletes a leading slash, a line's opening [label] and fenced code. Inserting this invisible
# character prevents that. It also keeps a line from being read as a header in search results.
_JOINER = "\u2060"
_AT_RISK = re.compile(r"\A(?=/)|^(?=\[|\*\*\[|System:)|(?<=`)(?=``)", re.MULTILINE)


def request(turn: Turn, conversation_id: str | None, stamp: float, attempt: int) -> dict[str, Any]:
    """Return the body for `/capture`. `stamp` is in seconds."""
    text = _AT_RISK.sub(_JOINER, turn.text.strip())
    role = "user" if turn.role == "user" else "assistant"
    if turn.relayed and role == "user":
        text = _REPORT.format(" ".join((turn.speaker or "unnamed").split())) + text
    message = {
        "role": role,
        "content": text,
        "id": id_of(conversation_id, turn.id),
        "timestamp": int(stamp * 1000),
    }
    return {
        "session_key": _session_key(turn, conversation_id, attempt),
        # Both are required, but `messages` is stored in their place.
        "user_content": text if role == "user" else "-",
        "assistant_content": "-",
        "messages": [message],
    }


def turn_of(session_key: str, shown: Turn) -> tuple[str | None, Turn]:
    """Return the conversation and the turn behind a search result, whichever client sent it."""
    turn = credited(shown)
    key = session_key.removeprefix(_NEVER_DISTILLED)
    if not key.startswith(_OURS):
        return session_key, turn
    fields: dict[str, Any] = dict(parse_qsl(key.removeprefix(_OURS)))
    conversation_id = fields.pop("in", None)
    fields.pop("try", None)
    try:
        return conversation_id, replace(turn, **fields)
    except (TypeError, InvalidInput):  # another client's key that only starts like ours
        return session_key, turn


def credited(turn: Turn) -> Turn:
    """Undo what `request` added to the text.

    If it is an agent's report, mark it as that agent's.
    """
    if credit := _CREDIT.match(turn.text):
        speaker = credit[1] or credit[2]
        text = turn.text[credit.end() :]
        turn = replace(turn, role="user", text=text, speaker=speaker, relayed=True)
    return replace(turn, text=turn.text.replace(_JOINER, ""))


def id_of(conversation_id: str | None, turn_id: str | None) -> str:
    return seed(conversation_id, turn_id)


def _session_key(turn: Turn, conversation_id: str | None, attempt: int) -> str:
    # TDAM learns nothing from the other roles, so their prefix tells it not to call its LLM.
    prefix = _OURS if turn.role == "user" else _NEVER_DISTILLED + _OURS
    # Each attempt gets a new session, because a dropped capture may have counted as the old
    # session's first.
    brief = {"role": turn.role, "at": turn.at and turn.at.isoformat(), "try": attempt}
    whole = {**brief, "speaker": turn.speaker, "in": conversation_id, "id": turn.id}
    key = prefix + urlencode({name: value for name, value in whole.items() if value})
    if len(key) <= ID_CHARACTERS:
        return key
    return prefix + urlencode({**brief, "id": id_of(conversation_id, turn.id)})
