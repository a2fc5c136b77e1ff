"""The store that ChatDev builds for each run."""

import logging
import threading

from entity.configs import MemoryStoreConfig
from runtime.node.agent.memory.memory_base import (
    MemoryBase,
    MemoryContentSnapshot,
    MemoryItem,
    MemoryWritePayload,
)

from chatdev_memorysync.backend import backend_for
from chatdev_memorysync.config import MemorySyncMemoryConfig
from chatdev_memorysync.items import items_of
from chatdev_memorysync.markers import without_blocks
from integrations_common import ConfigurationError, Fact, Memory, Turn
from integrations_common.adapter import (
    Chat,
    Section,
    attempt,
    guard,
    recollect,
    sections,
    seed,
    strip_headers,
)

logger = logging.getLogger("chatdev_memorysync")

_SPARE_HITS = 3  # a fact that was stated twice, or superseded, gives no item of its own


class MemorySyncMemory(MemoryBase):
    """One user's memory, shared by a run's nodes and threads.

    Only construction raises: ChatDev would put any later error in place of a node's answer.
    """

    def __init__(self, store: MemoryStoreConfig) -> None:
        super().__init__(store)
        if not (config := store.as_config(MemorySyncMemoryConfig)):
            raise ConfigurationError(f"Store {store.name!r} is not of type memorysync.")
        self.config = config
        self.memory = Memory(
            config.user_id,
            backend_for(config),
            facts_only=not config.keep_input,
            recall_timeout=config.recall_timeout,
        )
        self._chat = Chat(self.memory, config.session_id)
        self._outputs: set[str] = set()
        self._node = threading.local()
        logger.info("Memory store %r uses %s", self.name, self.memory.backend.name)

    def load(self) -> None:
        """Do nothing: memories are read as they are needed."""

    def save(self) -> None:
        """Do nothing: `update` is durable, and waiting here would hold up every writing node."""

    def count_memories(self) -> int:
        """Count the user's facts, or give 0 if the backend cannot say in time."""
        return len(attempt(self.memory, self.memory.facts, list[Fact]()))

    def retrieve(
        self, agent_role: str, query: MemoryContentSnapshot, top_k: int, similarity_threshold: float
    ) -> list[MemoryItem]:
        # A thinking node asks at each stage, with one snapshot on one thread. It waits only once.
        asked = (top_k, similarity_threshold)
        last_query, last_asked, items = getattr(self._node, "recall", (None, None, []))
        if query is not last_query or asked != last_asked:
            items = []
            with guard("Recall for a ChatDev node"):
                items = self._recall(query.text, top_k, similarity_threshold)
            self._node.recall = (query, asked, items)
        return list(items)

    def update(self, payload: MemoryWritePayload) -> None:
        with guard("Recording a ChatDev node's input"):
            snapshot = payload.input_snapshot
            # The node's own earlier replies come round again as the assistant's.
            turns = [
                turn
                for turn in self._turns(payload.inputs_text, snapshot.text if snapshot else None)
                # A passthrough in `user_sources` may also carry an agent's reply.
                if turn.role == "user" and (turn.relayed or seed(turn.text) not in self._outputs)
            ]
            self._chat.record(turns)
            if output := payload.output_snapshot:
                self._outputs.add(seed(without_blocks(strip_headers(output.text))))

    def _recall(self, inputs: str, top_k: int, threshold: float) -> list[MemoryItem]:
        seen = self._turns(inputs)
        if not (query := "\n\n".join(turn.text for turn in seen)):
            return []
        found = recollect(
            self.memory,
            query,
            top_k + _SPARE_HITS,
            conversation_id=self._chat.conversation_id,
            exclude=seen,
        )
        return items_of(found, query, top_k, threshold)

    def _turns(self, inputs: str, unlabelled: str | None = None) -> list[Turn]:
        """Return a turn for each message, since parallel senders arrive in any order."""
        return [turn for turn in map(self._turn, sections(inputs, unlabelled)) if turn.text]

    def _turn(self, section: Section) -> Turn:
        config, text = self.config, without_blocks(section.text)
        agent = None if section.source in config.user_sources else section.source
        labels = {"surface": "chatdev", "session_id": config.session_id, "role": "input"}
        return Turn(
            "user" if section.role == "user" else "assistant",
            text,
            id=seed(agent, text),
            speaker=agent,
            metadata={**labels, "source": config.source},
            relayed=agent is not None,
        )
