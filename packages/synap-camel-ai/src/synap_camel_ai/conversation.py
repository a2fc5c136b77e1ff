"""The stored conversation, and whether it may stand in for an agent's own history."""

from collections import deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from integrations_common import Compaction, Hit, Memory, Turn
from integrations_common.adapter import Recollection, count_tokens, queued
from synap_camel_ai.history import History
from synap_camel_ai.splice import arrived

Stored = tuple[list[Turn], Compaction]
"""A conversation's turns that are still in the outbox, and what the backend has of it."""

_RESUMED_TURNS = 40  # shown word for word to an agent that continues; earlier ones are summarised
_PROBED_TURNS = 4
_HIDDEN_TURNS = 2000


class Continuity:
    """Knows when the stored conversation holds turns that the agent's history must not get back.

    After `reset()` it holds what was reset, and for a clone it holds the other clones' turns. A
    summary cannot leave those out, so such an agent is *detached*: it goes on recording and
    recalling, but its history is its own.
    """

    def __init__(self, history: History) -> None:
        self._history = history
        self._detached = False
        self._last_cleared: str | None = None
        self._hidden: deque[int] = deque(maxlen=_HIDDEN_TURNS)

    @property
    def detached(self) -> bool:
        if self._last_cleared is not None:
            # `agent.memory = ...` clears too, but writes the same records back.
            items = (*self._history.system, *self._history.items)
            self._detached |= all(item.id != self._last_cleared for item in items)
            self._last_cleared = None
        return self._detached

    def detach(self) -> None:
        self._detached = True

    def start_afresh(self) -> None:
        """Note that a new agent took the memory. Its constructor's `clear` was not a reset."""
        self._detached, self._last_cleared = False, None

    def before_clear(self) -> None:
        if not self.detached:
            last = (self._history.items or self._history.system)[-1:]
            self._last_cleared = last[0].id if last else ""

    def summarized(self) -> None:
        """Note that the last `clear` was the summarizer's, which is not a reset either."""
        self._last_cleared = None

    def hide(self, texts: Iterable[str]) -> None:
        """Never show these stored turns: they were popped from the history, or are a clone's."""
        self._hidden.extend(hash(text.strip()) for text in texts)

    def is_hidden(self, turn: Turn) -> bool:
        return hash(turn.text.strip()) in self._hidden


def read(memory: Memory, conversation_id: str, budget: int, keep: int) -> Stored:
    # In this order: a turn that is delivered in between is then in both, not in neither.
    undelivered = queued(memory, conversation_id)
    return undelivered, memory.compaction(conversation_id, budget, keep=keep)


def read_if_behind(
    read: Callable[[int], Stored], shown: Collection[str | None], room: int
) -> Stored | None:
    """Return the conversation, or None if the agent already shows its latest turns.

    `read` takes the number of turns to keep out of the summary, `shown` holds the ids of the
    agent's turns, and `room` is the tokens that other agents' turns may take.
    """
    if len(shown) > 1:
        undelivered, tail = read(_PROBED_TURNS)
        if all(turn.id in shown for turn in (*tail.recent[-_PROBED_TURNS:], *undelivered)):
            return None
    undelivered, found = read(len(shown) + _RESUMED_TURNS)
    for keep, turn in enumerate(reversed(found.recent)):
        room -= 0 if turn.id in shown else count_tokens(turn.text) + 4
        if room < 0:
            return read(keep)
    return undelivered, found


def with_undelivered(stored: Stored, own: Collection[str | None]) -> Compaction:
    """Add the turns that other agents queued, such as the last request's in a web server."""
    undelivered, found = stored
    spoken = [turn for turn in undelivered if turn.role in ("user", "assistant")]
    if not (theirs := [turn for turn in spoken if turn.id not in own]):
        return found
    twice = arrived([turn.text.strip() for turn in spoken], list(found.recent))
    return replace(found, recent=(*found.recent[: len(found.recent) - twice], *theirs))


def without_shown(found: Recollection, shown: list[Turn]) -> Recollection:
    """Drop the hits that turned out to be in the history, which was read at the same time."""
    texts = {turn.text for turn in shown}

    def is_new(hit: Hit) -> bool:
        return hit.text not in texts

    links = tuple(link for link in found.links if is_new(link.hit))
    return replace(found, hits=tuple(filter(is_new, found.hits)), links=links)
