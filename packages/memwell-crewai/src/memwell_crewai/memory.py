"""Long-term memory in the place of CrewAI's own."""

import secrets
from typing import Any, Literal, NoReturn, Unpack

from crewai.memory.types import MemoryMatch, MemoryRecord
from crewai.memory.unified_memory import Memory
from crewai.tools import BaseTool, tool
from pydantic import PrivateAttr

from integrations_common import Backend, Turn, Unsupported
from integrations_common.adapter import Adapter, Chat, Id, Options, seed
from integrations_common.tools import WITHHOLD_DESCRIPTION
from memwell_crewai.exchanges import Exchange, exchange_in, speaker_of

_FIX = "Pass user_id=... to LongTermMemory."
_PREFIX = "crewai-"
_MARK = {"framework": "crewai"}


class _Block(MemoryMatch):
    """All that was recalled, as one escaped and dated block."""

    def format(self) -> str:
        return self.record.content


def _unsupported(*_: object, **__: object) -> NoReturn:
    raise Unsupported(
        "LongTermMemory has no scopes, categories, private records or embedder of CrewAI's. "
        "Use namespace=... to keep parts apart."
    )


class _NoStorage:
    """Stands in for CrewAI's vector store, so that no inherited call opens one."""

    search = save = update = delete = get_record = list_records = _unsupported
    list_scopes = get_scope_info = list_categories = count = reset = _unsupported


class LongTermMemory(Memory):
    """One user's memory, for a `Crew`, an `Agent` or a `Flow`. It calls no LLM.

    Args:
        backend: A URL or a `Backend`. By default `MEMWELL_URL`, else a file in the data folder.
        conversation_id: Names the conversation. By default each exchange is one of its own.
        context: What the options that are functions are called with.
        read_only: Recall, and store nothing.
        options: Those of `integrations_common.adapter.Adapter`.
    """

    _chat: Chat = PrivateAttr()
    _conversation_id: Id | None = PrivateAttr()

    def __init__(
        self,
        backend: str | Backend | None = None,
        *,
        conversation_id: Id | None = None,
        context: object = None,
        read_only: bool = False,
        **options: Unpack[Options],
    ) -> None:
        chat = Adapter(backend, _FIX, **options).chat(context, conversation_id)
        # With these, no call that is inherited from CrewAI can reach a service.
        super().__init__(llm="", embedder=_unsupported, storage=_NoStorage(), read_only=read_only)  # type: ignore[arg-type]
        self._chat, self._conversation_id = chat, conversation_id

    @property
    def tools(self) -> list[BaseTool]:
        """`withhold_memory`, where it can work. CrewAI adds its own tools to search and save."""

        def withhold_memory(content: str) -> str:
            return self._chat.withhold(content)

        withhold_memory.__doc__ = WITHHOLD_DESCRIPTION
        can_withhold = self._chat.memory.backend.supports("withhold") and not self.read_only
        return [tool(withhold_memory)] if can_withhold else []

    def recall(
        self,
        query: str,
        scope: str | None = None,
        categories: list[str] | None = None,
        limit: int = 10,
        depth: Literal["shallow", "deep"] = "deep",
        source: str | None = None,
        include_private: bool = False,
    ) -> list[MemoryMatch]:
        """Return one match, which holds the whole block, or none. `budget` bounds its size."""
        _refuse(scope, categories)
        block = self._new_chat().recall([Turn("user", query)])
        # CrewAI's search tool drops a match whose id it has already seen.
        record = MemoryRecord(id=seed(block), content=block)
        return [_Block(record=record, score=1.0)] if block else []

    def extract_memories(self, content: str) -> list[str]:
        """Return the text whole: the engine finds its facts in the background."""
        return [exchange_in(content) or content] if content.strip() else []

    def remember(
        self,
        content: str,
        scope: str | None = None,
        categories: list[str] | None = None,
        metadata: dict[str, Any] | None = None,
        importance: float | None = None,
        source: str | None = None,
        private: bool = False,
        agent_role: str | None = None,
        root_scope: str | None = None,
    ) -> MemoryRecord | None:
        """Store a fact as the assistant's note or, with `source="user"`, as the user's words."""
        _refuse(scope, categories, private)
        if self.read_only:
            return None
        if isinstance(content, Exchange):
            self._new_chat().record(content.turns)
            return None
        fact = self._chat.memory.remember(
            content,
            None if source == "user" else speaker_of(agent_role),
            source="user" if source == "user" else "assistant",
            metadata={**(self._chat.metadata or {}), **(metadata or {}), **_MARK},
        )
        return MemoryRecord(id=fact.id, content=fact.text)

    def remember_many(self, contents: list[str], *args: Any, **kwargs: Any) -> list[MemoryRecord]:
        """Store each text as `remember` does."""
        stored = [self.remember(content, *args, **kwargs) for content in contents]
        return [record for record in stored if record]

    def forget(self, *filters: Any, record_ids: list[str] | None = None, **named: Any) -> int:
        """Delete what `remember` stored under these ids, and return how many there were."""
        _refuse(*filters, *named.values(), record_ids is None)
        return sum(self._chat.memory.forget(id) for id in record_ids or ())

    def reset(self, scope: str | None = None) -> None:
        """Delete what crews stored for this user. What other frameworks were told stays."""
        _refuse(scope)
        memory, own = self._chat.memory, self._conversation_id is not None
        for each in memory.conversations():
            if each.id.startswith(_PREFIX) or (own and each.id == self._chat.conversation_id):
                memory.forget_conversation(each.id)
        for fact in memory.facts(include_superseded=True):
            if _MARK.items() <= fact.metadata.items():
                memory.forget(fact.id)

    def reset_all(self) -> None:
        self.reset()

    def scope(self, path: str) -> NoReturn:
        _unsupported()

    def slice(self, *args: Any, **kwargs: Any) -> NoReturn:
        _unsupported()

    def _new_chat(self) -> Chat:
        """Return a chat for one call, since a chat keeps its last recall and tasks run at once."""
        chat, named = self._chat, self._conversation_id
        name = _PREFIX + secrets.token_hex(8) if named is None else named
        return Chat(chat.memory, name, chat.budget, chat.metadata)


def _refuse(*filters: object) -> None:
    """Never ignore a filter: the caller would read, share or delete more than it asked for."""
    if any(each and each != "/" for each in filters):
        _unsupported()
