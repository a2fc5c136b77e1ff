"""Giving imported turns and conversations ids, so that an import can be run again safely.

Ids come from what was said, never from a file's name or length. A conversation with no id is
named for its first turn. If that name belongs to a chat that went on differently, it is named
for the turn where the two part.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import accumulate

from integrations_common.seeds import fingerprint, seed
from integrations_common.types import Turn
from memwell.formats.chat import Chat

_Turns = dict[str | None, Turn]


class Plan:
    """The turns to record in each conversation. `history` reads one of the `stored` ones."""

    def __init__(self, stored: Iterable[str], history: Callable[[str], list[Turn]]) -> None:
        self.conversations: dict[str, _Turns] = {}
        self._history = history
        self._stored: dict[str, set[str | None]] = {}
        self._held: dict[str, _Turns | None] = dict.fromkeys(stored)

    def add(self, chat: Chat) -> None:
        """Raises `BadFile` if one of the chat's ids already stands for other words."""
        turns = _completed([turn for turn, _ in chat.turns])
        name = chat.id or self._name(turns)
        planned, held = self.conversations.setdefault(name, {}), self._turns_of(name)
        for turn, (_, node) in zip(turns, chat.turns, strict=True):
            earlier = planned.setdefault(turn.id, turn)
            if earlier.text != turn.text or not _remains_of(held.setdefault(turn.id, turn), turn):
                raise node.bad(
                    f"id {turn.id!r} already stands for another turn of conversation {name!r}. "
                    "Give each turn its own id, or the conversation another."
                )

    def missing(self) -> list[tuple[str, list[Turn]]]:
        """Return the turns that no history showed, by conversation."""
        left = {
            name: [turn for id, turn in turns.items() if id not in self._stored[name]]
            for name, turns in self.conversations.items()
        }
        return [(name, turns) for name, turns in left.items() if turns]

    def _name(self, turns: list[Turn]) -> str:
        chain = accumulate(turns, lambda past, t: seed(past, t.id, fingerprint(t)), initial="")
        names = [f"chat-{link[:12]}" for link in chain][1:]
        start = max((place for place, name in enumerate(names) if name in self._held), default=0)
        places = {turn.id: place for place, turn in enumerate(turns)}
        shared = start
        for held in self._turns_of(names[start]).values():
            place = places.get(held.id)
            if place is None or not _remains_of(held, turns[place]):
                # With nothing after what they share, this is an older copy of the same chat.
                return names[shared + 1] if shared + 1 < len(names) else names[start]
            shared = max(shared, place)
        return names[start]

    def _turns_of(self, name: str) -> _Turns:
        if (turns := self._held.get(name)) is None:
            stored = self._history(name) if name in self._held else []
            turns = self._held[name] = {turn.id: turn for turn in stored}
            self._stored[name] = set(turns)
        return turns


def _completed(turns: list[Turn]) -> list[Turn]:
    """Give each turn an id, and an undated one the time of its neighbour."""
    at = next((turn.at for turn in turns if turn.at), None)
    occurrences: Counter[str] = Counter()
    done, previous = [], ""
    for turn in turns:
        # A time tells a repeat from a replay. Without one, all that came before does.
        said = seed(fingerprint(turn), turn.at.isoformat() if turn.at else previous)
        occurrences[said] += 1
        previous, at = seed(said, occurrences[said]), turn.at or at
        done.append(replace(turn, id=turn.id or previous, at=at))
    return done


def _remains_of(held: Turn, turn: Turn) -> bool:
    """Say whether `held` is `turn`, less any facts that were forgotten out of it."""
    if (held.role, held.speaker) != (turn.role, turn.speaker):
        return False
    letters = iter(turn.text)
    return held.text == turn.text or all(letter in letters for letter in held.text)
