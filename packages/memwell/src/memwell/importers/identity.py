"""Giving imported turns and conversations ids, so that an import can be run again safely.

Ids come from what was said, never from a file's name or length. A conversation with no id is
named for its first turn. If that name belongs to a chat that went on differently, it is named
for the turn where the two part.
"""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from itertools import accumulate

from integrations_common import Memory
from integrations_common.contract.ids import fingerprint, seed
from integrations_common.contract.types import Turn
from memwell.importers.chat import Chat

_Turns = dict[str | None, Turn]


class Plan:
    """The turns to record in each conversation. It only reads `memory`."""

    def __init__(self, memory: Memory, chats: list[Chat]) -> None:
        """Raises `BadFile` if one of a chat's ids already stands for other words."""
        readable = chats and all(map(memory.backend.supports, ("conversations", "history")))
        stored = [each.id for each in memory.conversations()] if readable else []
        self.conversations: dict[str, _Turns] = {}
        self._memory = memory
        self._stored: dict[str, set[str | None]] = {}
        self._held: dict[str, _Turns | None] = dict.fromkeys(stored)
        for chat in chats:
            self._add(chat)

    def missing(self) -> list[tuple[str, list[Turn]]]:
        """Return the turns that no history showed, by conversation."""
        left = {
            name: [turn for id, turn in turns.items() if id not in self._stored[name]]
            for name, turns in self.conversations.items()
        }
        chats = [(name, turns) for name, turns in left.items() if turns]
        # Files often list the newest first, but facts are best learned in the order of events.
        if all(turns[0].at for _, turns in chats):
            chats.sort(key=lambda chat: str(chat[1][0].at))
        return chats

    def _add(self, chat: Chat) -> None:
        turns = completed([turn for turn, _ in chat.turns])
        name = chat.id or self._name(turns)
        planned, held = self.conversations.setdefault(name, {}), self._turns_of(name)
        for turn, (_, node) in zip(turns, chat.turns, strict=True):
            planned.setdefault(turn.id, turn)
            if not self._is_same(name, held.setdefault(turn.id, turn), turn):
                raise node.bad(
                    f"id {turn.id!r} already stands for another turn of conversation {name!r}. "
                    "Give each turn its own id, or the conversation another."
                )

    def _name(self, turns: list[Turn]) -> str:
        chain = accumulate(turns, lambda past, t: seed(past, t.id, fingerprint(t)), initial="")
        names = [f"chat-{link[:12]}" for link in chain][1:]
        start = max((place for place, name in enumerate(names) if name in self._held), default=0)
        places = {turn.id: place for place, turn in enumerate(turns)}
        shared = start
        for held in self._turns_of(names[start]).values():
            place = places.get(held.id)
            if place is None or not self._is_same(names[start], held, turns[place]):
                # With nothing after what they share, this is an older copy of the same chat.
                return names[shared + 1] if shared + 1 < len(names) else names[start]
            shared = max(shared, place)
        return names[start]

    def _turns_of(self, name: str) -> _Turns:
        if (turns := self._held.get(name)) is None:
            stored = self._memory.history(name) if name in self._held else []
            turns = self._held[name] = {turn.id: turn for turn in stored}
            self._stored[name] = set(turns)
        return turns

    def _is_same(self, name: str, held: Turn, turn: Turn) -> bool:
        """Say whether `held` is `turn`, less any facts that were forgotten out of it."""
        mark = fingerprint(turn)
        return mark == fingerprint(held) or mark == self._originals.get((name, held.id))

    @cached_property
    def _originals(self) -> dict[tuple[str | None, str | None], str | None]:
        """The fingerprints of the turns as first stored. Only an export has them, so it is slow."""
        entries = self._memory.export() if self._memory.backend.supports("export") else ()
        return {(each.conversation_id, each.turn.id): each.fingerprint for each in entries}


def completed(turns: list[Turn]) -> list[Turn]:
    """Give each turn an id, and an undated one the time of its neighbour."""
    at = next((turn.at for turn in turns if turn.at), None)
    occurrences: Counter[str] = Counter()
    done, previous = [], ""
    for turn in turns:
        # Two turns with the same words differ by their times or, if undated, by the turns before.
        said = seed(fingerprint(turn), turn.at.isoformat() if turn.at else previous)
        occurrences[said] += 1
        previous, at = seed(said, occurrences[said]), turn.at or at
        done.append(replace(turn, id=turn.id or previous, at=at))
    return done
