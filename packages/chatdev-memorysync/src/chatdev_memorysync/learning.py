"""Recording each message of a run once, though every later node may be handed it again."""

import secrets
import threading
from collections import Counter
from dataclasses import replace

from integrations_common import Turn
from integrations_common.adapter import Chat, seed

Message = tuple[str | None, Turn]
"""The id of the node that sent it, and what it says."""


class RunRecorder:
    """One run's writes. A statement that comes back after another one is recorded again.

    That is how "We use Postgres", after "We use MySQL", holds once more.
    """

    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._lock = threading.Lock()
        self._recorded: set[str] = set()
        self._latest: dict[str | None, str] = {}
        """For each sender, the hash of its last message."""
        self._counts: Counter[str | None] = Counter()
        """For each speaker, how many messages this run has recorded."""

    def record(self, messages: list[Message]) -> None:
        """Take all the messages in one node's input, in their order."""
        with self._lock:
            for turn in self._new(messages):
                self._counts[turn.speaker] += 1
                if self._chat.memory.backend.deduplicates:
                    # memwell merges a restatement into its fact, so a re-run adds no fact.
                    self._chat.record([replace(turn, id=secrets.token_hex(16))])
                else:
                    self._send_unless_rerun(turn)

    def _new(self, messages: list[Message]) -> list[Turn]:
        last_places = {sender: place for place, (sender, _) in enumerate(messages)}
        new = []
        for place, (sender, turn) in enumerate(messages):
            said, came_back = seed(turn.speaker, turn.text), False
            if place == last_places[sender]:
                came_back = self._latest.get(sender, said) != said
                self._latest[sender] = said
            if came_back or said not in self._recorded:
                self._recorded.add(said)
                new.append(turn)
        return new

    def _send_unless_rerun(self, turn: Turn) -> None:
        """Spare a hosted service, which would extract a restatement anew, the same run twice.

        A turn with no id is dropped if it repeats the end of its conversation. Here each speaker's
        first, second or later message has a conversation of its own, which therefore ends in what
        the run before said at that point.
        """
        chat, count = self._chat, self._counts[turn.speaker]
        conversation = chat.conversation_id
        if turn.speaker or count > 1:
            conversation = seed(conversation, turn.speaker, count)
        with chat.guard("Recording"):
            chat.memory.record([turn], conversation)
