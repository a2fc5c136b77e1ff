"""The conversations of ChatGPT's and Claude's exports, between their checking and their storing."""

import pickle
from collections.abc import Iterator
from typing import IO

from integrations_common import Memory, Turn
from memwell.importers.chat import Chat
from memwell.importers.identity import completed


class AppChats:
    """Conversations that wait in a temporary file, so that RAM holds only one at a time."""

    def __init__(self, file: IO[bytes]) -> None:
        self.names: set[str] = set()
        self.turns = 0
        self._file = file
        self._index: list[tuple[str, int]] = []  # each one's start time, and its offset in the file

    def add(self, name: str, chat: Chat) -> None:
        turns = completed([turn for turn, _ in chat.turns])
        self._index.append((str(turns[0].at), self._file.tell()))
        pickle.dump((name, turns), self._file)
        self.names.add(name)
        self.turns += len(turns)

    def missing(self, memory: Memory) -> Iterator[tuple[str, list[Turn]]]:
        """Yield the turns that `memory` lacks, oldest conversation first.

        An app's id always means the same message. So a stored turn with that id counts as this
        one even if its text differs, as it does where an earlier memwell kept citation marks.
        """
        stored = self._stored_ids(memory) if self._index else set()
        for _, offset in sorted(self._index):
            self._file.seek(offset)
            name, turns = pickle.load(self._file)
            new = {turn.id: turn for turn in turns if (name, turn.id) not in stored}
            stored.update((name, id) for id in new)
            if new:
                yield name, list(new.values())

    def _stored_ids(self, memory: Memory) -> set[tuple[str | None, str | None]]:
        if memory.backend.supports("export"):  # unlike a history, it lists forgotten turns too
            return {(e.conversation_id, e.turn.id) for e in memory.export() if not e.namespace}
        if all(map(memory.backend.supports, ("conversations", "history"))):
            names = self.names & {conversation.id for conversation in memory.conversations()}
            return {(name, turn.id) for name in names for turn in memory.history(name)}
        return set()
