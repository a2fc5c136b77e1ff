"""ADK's events and contents as turns, and memories as parts of a request."""

from collections.abc import Sequence

from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.genai.types import Content, Part

from integrations_common import Turn
from integrations_common.adapter import TOOL_TURN, Parts, joined, latest_exchange, turn_of


def turns_of(events: Sequence[Event]) -> list[Turn]:
    """Return what the user and the agents said. Other agents' words are never the user's."""
    return [
        turn_of("user" if event.author == "user" else "assistant", text, event.id)
        for place, event in enumerate(events)
        if not (event.partial or _is_node_input(events, place)) and (text := _words(event.content))
    ]


def seen_in(request: LlmRequest, said: list[Turn]) -> list[Turn]:
    """Return one turn for each content of the request: one of `said`, or a blank one.

    A request lacks what was rewound or compacted, and has other agents' words in the user's role.
    """
    known = {(turn.role == "user", turn.text): turn for turn in said}
    return [known.get((c.role == "user", _words(c)), TOOL_TURN) for c in request.contents]


def show(request: LlmRequest, parts: Parts, seen: list[Turn], question: Turn) -> None:
    """Put the persona in the system instruction, and the rest in the user's message.

    The Interactions API holds the history, and would keep that message. A first request does not
    yet show whether that API is in use, and has no history for a cache to reuse.
    """
    persona, recalled = parts
    is_first = len(latest_exchange(seen)) == len(seen)
    if recalled and question in seen and not is_first and not request.previous_interaction_id:
        place = len(seen) - 1 - seen[::-1].index(question)
        own = request.contents[place].parts or []
        request.contents[place] = Content(role="user", parts=[Part(text=f"{recalled}\n\n"), *own])
        recalled = ""
    if text := joined(persona, recalled):
        request.append_instructions([text])


def _is_node_input(events: Sequence[Event], place: int) -> bool:
    """A workflow hands a node the last node's output as a passing event of the user's.

    It names no invocation, and stands in the middle of one. What an application adds to a session
    may name none either, but it comes before the first invocation, or before the user's next event.
    """
    if events[place].author != "user" or events[place].invocation_id:
        return False
    before, after = events[:place], events[place + 1 : place + 2]
    return any(each.invocation_id for each in before) and all(e.author != "user" for e in after)


def _words(content: Content | None) -> str:
    parts = (content.parts or []) if content else []
    return "\n".join(part.text for part in parts if part.text and not part.thought)
