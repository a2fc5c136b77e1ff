"""The model's input: CAMEL's history, with what memory adds to it and what it replaces."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from integrations_common import Compaction, Memory, Turn
from integrations_common.adapter import (
    Chat,
    Pool,
    attempt,
    compose,
    guard,
    recollect,
)
from synap_camel_ai import conversation
from synap_camel_ai.connection import as_stored, backend_of, memory_of
from synap_camel_ai.conversation import Continuity, Stored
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

_reads = Pool("memwell-camel", 128)


class Prompter:
    """Asks memory once for each user turn: the reads run side by side, in one time budget."""

    def __init__(
        self,
        history: History,
        limits: Limits,
        window_size: int | None,
        max_results: int,
        *,
        continues: bool,
    ) -> None:
        """With `continues`, the model is also shown other agents' turns in the conversation."""
        self.asked: Turn | None = None
        """The turn that the blocks are for. It outlives the summarizer's `clear`."""
        self.source: SystemMessage | None = None
        self.continuity = Continuity(history)
        self._history = history
        self._limits = limits
        self._window_size = window_size
        self._max_results = max_results
        self._continues = continues
        self._recalled = ""
        self._snapshot: str | None = None
        self._splice: Splice | None = None
        self._cleared = self._outgrown = ""

    def inherit(self, parent: "Prompter", *, with_memory: bool) -> None:
        """Start as a clone of `parent`, with what it shows of the conversation if `with_memory`."""
        self.source = parent.source
        if with_memory:
            self._splice = parent._splice
        if with_memory or self._continues:
            self.continuity.detach()

    def before_clear(self) -> None:
        self.continuity.before_clear()
        self._cleared = self._splice.text if self._splice else self._outgrown
        self._splice, self._outgrown = None, ""

    def summarized(self) -> None:
        """CAMEL's summary covers more than the last compaction, so it stays until a newer one."""
        self._outgrown = self._cleared
        self.continuity.summarized()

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
        live = snapshot = None
        if memory.backend.supports("compaction"):
            if not self.continuity.detached:
                seen, live = self._start_live(chat, seen)
            if self.source is not None and self.source.snapshot is None and self._snapshot is None:
                snapshot = self._start_snapshot(chat, self.source.wish)
        found = recollect(
            memory,
            turn.text,
            self._max_results,
            conversation_id=chat.conversation_id,
            exclude=_spoken(seen),
        )
        if snapshot and (stored := snapshot.result()) and self.source is not None:
            self._snapshot = self.source.wish.snapshot(stored[1])
        if live and (stored := live.result()):
            with guard("Applying the compaction"):
                self._apply(memory, turn, stored)
                found = conversation.without_shown(found, _spoken(self._shown()))
        self._recalled = compose(found, turn.text, self._share(_RECALL, chat.budget))

    def prompt(self, *, recall: bool = True) -> list[Item]:
        system, shown = list(self._history.system), self._shown()
        if not any(item.role == "user" for item in self._history.items):
            return [*system, *shown]
        blocks = [self._recalled if recall else "", self._splice.text if self._splice else ""]
        if system:
            content = system[0].message["content"]
            if self._splice and self._splice.text:
                content = without_snapshot(content, self.source)
            elif self._snapshot:
                content = f"{self._snapshot}{content}".strip()
            system[0] = Item.of({**system[0].message, "content": str(content)})
        blocks = [block for block in blocks if block]
        if blocks and self._limits.one_system_message:
            blocks = ["\n\n".join([*(item.message["content"] for item in system), *blocks])]
            system = []
        return [*system, *(Item.of({"role": "system", "content": b}) for b in blocks), *shown]

    def _spliced(self) -> list[Item]:
        return self._splice.apply(self._history.items) if self._splice else self._history.items

    def _shown(self) -> list[Item]:
        return window(self._spliced(), self._window_size)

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

    def _start_live(
        self, chat: Chat, shown: list[Item]
    ) -> tuple[list[Item], Future[Stored | None] | None]:
        """Start reading the conversation if need be. Also return the items that will stay shown."""
        memory, read = chat.memory, self._reader(chat.memory, chat.conversation_id)
        if getattr(memory.backend, "compacts_itself", False):
            return shown, _start(memory, partial(read, 0))
        if self._is_near() and len(kept := self._latest(shown)) < len(shown):
            return kept, _start(memory, partial(read, len(_spoken(kept))))
        if self._continues and not self._history.summarized:
            ids = {turn.id for turn in _spoken(self._spliced())}
            return shown, _start(
                memory, partial(conversation.read_if_behind, read, ids, self._room)
            )
        return shown, None

    def _start_snapshot(self, chat: Chat, wish: Wish) -> Future[Stored | None]:
        own, scope = chat.memory, chat.memory.scope
        memory = memory_of(
            backend_of(own.backend, style=wish.style),
            scope.user_id,
            scope.tenant_id,
            namespace=scope.namespace,
            recall_timeout=own.recall_timeout,
            outbox=own.outbox,
        )
        keep = len(_spoken(self._shown())) if wish.conversation_id == chat.conversation_id else 0
        return _start(memory, partial(self._reader(memory, wish.conversation_id), keep))

    def _reader(self, memory: Memory, conversation_id: str) -> Callable[[int], Stored]:
        budget = self._share(_COMPACTION, _COMPACTION_TOKENS)
        return partial(conversation.read, memory, conversation_id, budget)

    @property
    def _room(self) -> int:
        return int(_OTHERS * self._limits.threshold)

    def _apply(self, memory: Memory, turn: Turn, stored: Stored) -> None:
        before, self._splice = self._splice, None
        items = self._history.items
        found = conversation.with_undelivered(stored, {each.id for each in _spoken(items)})
        if self._applies(found):
            unsent = {turn.id, *(each.id for each in stored[0])}
            cleaned, hidden = partial(as_stored, memory), self.continuity.is_hidden
            self._splice = splice(items, found, unsent, cleaned, self._room, hidden)
        if (before.text if before else "") != (self._splice.text if self._splice else ""):
            self._limits.clear_cache()

    def _applies(self, found: Compaction) -> bool:
        if found:
            return found.text != self._outgrown
        return self._continues and not self._history.summarized


def _start(memory: Memory, read: Callable[[], Stored | None]) -> Future[Stored | None]:
    """Run a read beside the recall, under the same time limit. A failure gives None."""
    return _reads.submit(partial(attempt, memory, read, None))


def _spoken(items: list[Item]) -> list[Turn]:
    return [item.turn for item in items if item.turn and item.turn.text.strip()]
