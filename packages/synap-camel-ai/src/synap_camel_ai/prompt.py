"""The model's input: CAMEL's history, with what memory adds to it and what it replaces."""

from concurrent.futures import Future
from functools import partial

from integrations_common import Compaction, Memory, Turn
from integrations_common.adapter import (
    Chat,
    Pool,
    attempt,
    compose,
    guard,
    queued,
    recollect,
    redact,
)
from synap_camel_ai.connection import backend_of, memory_of
from synap_camel_ai.history import History, Item, window
from synap_camel_ai.short_term import SystemMessage, Wish, without_snapshot
from synap_camel_ai.splice import Splice, splice
from synap_camel_ai.stalls import shared_budget
from synap_camel_ai.tokens import Limits

# Shares of the summarizer's threshold. A history that is not near, plus a recall, stays under it.
_NEAR, _RECALL, _COMPACTION, _KEPT, _OTHERS = 0.75, 0.2, 0.25, 0.25, 0.5
_COMPACTION_TOKENS = 2000
_KEPT_TOKENS = 8000
_LEAST_TOKENS = 100  # a block's heading and a line or two

_Read = tuple[list[Turn], Compaction] | None
"""The turns still in the outbox and the compaction, or None after a failure."""

_reads = Pool("memwell-camel", 128)


class Prompter:
    """Asks memory once for each user turn: the reads run side by side, in one time budget."""

    def __init__(
        self, history: History, limits: Limits, window_size: int | None, max_results: int
    ) -> None:
        self.asked: Turn | None = None
        """The turn that the blocks are for. It outlives the summarizer's `clear`."""
        self.source: SystemMessage | None = None
        self._history = history
        self._limits = limits
        self._window_size = window_size
        self._max_results = max_results
        self._recalled = ""
        self._snapshot: str | None = None
        self._splice: Splice | None = None
        self._cleared = self._outgrown = ""

    def cleared(self) -> None:
        self._cleared = self._splice.text if self._splice else self._outgrown
        self._splice, self._outgrown = None, ""

    def summarized(self) -> None:
        """CAMEL's summary covers more than the last compaction, so it stays until a newer one."""
        self._outgrown = self._cleared

    def due(self) -> Turn | None:
        """Return the latest user turn, unless memory was already asked about it."""
        turns = (item.turn for item in reversed(self._history.items) if item.turn)
        latest = next((turn for turn in turns if turn.role == "user"), None)
        return None if latest and self.asked and latest.id == self.asked.id else latest

    def look_up(self, chat: Chat, turn: Turn) -> None:
        self.asked, self._recalled = turn, ""
        with shared_budget(chat.memory) as may_wait:
            if may_wait:
                self._ask(chat, turn)

    def _ask(self, chat: Chat, turn: Turn) -> None:
        memory, seen = chat.memory, self._shown()
        live: Future[_Read] | None = None
        snapshot = None
        if memory.backend.supports("compaction"):
            if getattr(memory.backend, "compacts_itself", False):
                live = self._start(memory, chat.conversation_id, 0)
            elif self._is_near() and len(kept := self._latest(seen)) < len(seen):
                seen = kept
                live = self._start(memory, chat.conversation_id, len(_spoken(kept)))
            if self.source is not None and self.source.snapshot is None and self._snapshot is None:
                snapshot = self._start_snapshot(chat, self.source.wish)
        found = recollect(
            memory,
            turn.text,
            self._max_results,
            conversation_id=chat.conversation_id,
            exclude=_spoken(seen),
        )
        budget = self._share(_RECALL, chat.budget)
        self._recalled = compose(found, turn.text, budget)
        if snapshot and (read := snapshot.result()) and self.source is not None:
            self._snapshot = self.source.wish.snapshot(read[1])
        if live and (read := live.result()):
            with guard("Applying the compaction"):
                self._apply(memory, turn, *read)

    def prompt(self, *, recall: bool = True) -> list[Item]:
        system, shown = list(self._history.system), self._shown()
        if not any(item.role == "user" for item in self._history.items):
            return [*system, *shown]
        blocks = [self._recalled if recall else "", self._splice.text if self._splice else ""]
        if system:
            content = system[0].message["content"]
            if self._splice:
                content = without_snapshot(content, self.source)
            elif self._snapshot:
                content = f"{self._snapshot}{content}".strip()
            system[0] = Item.of({**system[0].message, "content": str(content)})
        blocks = [block for block in blocks if block]
        if blocks and self._limits.one_system_message:
            blocks = ["\n\n".join([*(item.message["content"] for item in system), *blocks])]
            system = []
        return [*system, *(Item.of({"role": "system", "content": b}) for b in blocks), *shown]

    def _shown(self) -> list[Item]:
        items = self._history.items
        return window(self._splice.apply(items) if self._splice else items, self._window_size)

    def _share(self, share: float, most: int) -> int:
        return min(max(int(share * self._limits.threshold), _LEAST_TOKENS), most)

    def _is_near(self) -> bool:
        prompt, near = self.prompt(recall=False), _NEAR * self._limits.threshold
        # The estimate is quick, and no tokenizer finds three times as many.
        return 3 * sum(item.tokens for item in prompt) > near and self._limits.count(prompt) > near

    def _latest(self, items: list[Item]) -> list[Item]:
        """Return the last whole exchanges that fit their share: the current one at least."""
        room, start = self._share(_KEPT, _KEPT_TOKENS), None
        for place in reversed(range(len(items))):
            room -= items[place].tokens
            if room < 0 and start is not None:
                break
            if items[place].turn and items[place].role == "user":
                start = place
        return items[start:]

    def _start(self, memory: Memory, conversation_id: str, keep: int) -> Future[_Read]:
        budget = self._share(_COMPACTION, _COMPACTION_TOKENS)

        def read() -> _Read:
            # In this order: a turn that is delivered in between is then in both, not in neither.
            undelivered = queued(memory, conversation_id)
            return undelivered, memory.compaction(conversation_id, budget, keep=keep)

        return _reads.submit(partial(attempt, memory, read, None))

    def _start_snapshot(self, chat: Chat, wish: Wish) -> Future[_Read]:
        own = chat.memory
        backend = backend_of(own.backend, style=wish.style)
        options = {"recall_timeout": own.recall_timeout, "outbox": own.outbox}
        memory = memory_of(backend, own.scope.user_id, own.scope.tenant_id, **options)
        here = wish.conversation_id == chat.conversation_id
        return self._start(memory, wish.conversation_id, len(_spoken(self._shown())) * here)

    def _apply(self, memory: Memory, turn: Turn, queued: list[Turn], found: Compaction) -> None:
        before, self._splice = self._splice, None
        if found and found.text != self._outgrown:
            unsent = {turn.id, *(each.id for each in queued)}
            room = int(_OTHERS * self._limits.threshold)
            as_stored = redact if memory.redact else str
            self._splice = splice(self._history.items, found, unsent, as_stored, room)
        if (before and before.text) != (self._splice and self._splice.text):
            self._limits.clear_cache()


def _spoken(items: list[Item]) -> list[Turn]:
    return [item.turn for item in items if item.turn and item.turn.text.strip()]
