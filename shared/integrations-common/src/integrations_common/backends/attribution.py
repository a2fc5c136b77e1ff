"""Naming the agent at the start of its text, for services that take all text as the user's.

Such a service's LLM rewrites "I" as "the user" unless the text itself says who is speaking.
"""

import re

from integrations_common.contract.types import Turn

_OPENING = re.compile(r"Agent (.{1,512}?) \(not the user\) said: ", re.DOTALL)

TEAM_REPORT = (
    r'I\'m "(?P<agent>[^\n]{1,512}?)" from the [^\n]{1,100}? team\. '
    r"Reporting my completed work:\n\n"
)
"""Matches the opening that open-multi-agent's TDAM adapter puts before an agent's result."""


def opening(turn: Turn) -> str:
    """Return what goes in front of the turn's text: nothing, if the words are the user's."""
    return f"Agent {turn.speaker or 'unnamed'} (not the user) said: " if turn.relayed else ""


def split(text: str) -> tuple[str | None, str]:
    """Return the agent that the text opens with, if any, and the words themselves."""
    said = _OPENING.match(text)
    return (said[1], text[said.end() :]) if said else (None, text)
