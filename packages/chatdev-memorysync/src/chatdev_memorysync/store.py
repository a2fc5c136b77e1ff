"""The store that ChatDev builds for each run."""

import logging
import threading
from dataclasses import replace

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
from chatdev_memorysync.learning import Message, RunRecorder
from chatdev_memorysync.literals import fixed_texts
from chatdev_memorysync.markers import without_blocks
from integrations_common import ConfigurationError, Fact, Hit, Turn
from integrations_common.adapter import (
    Adapter,
    Section,
    attempt,
    guard,
    recollect,
    sections,
    seed,
    strip_headers,
)

logger = logging.getLogger("chatdev_memorysync")

_SPARE_HITS = 20  # a hit whose sentences are in the persona or the input gives no item


class MemorySyncMemory(MemoryBase):
    """One user's memory, shared by a run's nodes and threads.

    Only construction raises: ChatDev would put any later error in place of a node's answer.
    """

    def __init__(self, store: MemoryStoreConfig) -> None:
        super().__init__(store)
        if not (config := store.as_config(MemorySyncMemoryConfig)):
            raise ConfigurationError(f"Store {store.name!r} is not of type memorysync.")
        self.config = config
        adapter = Adapter(
            backend_for(config),
            user_id=config.user_id,
            namespace=config.namespace,
            shared=config.shared,
            metadata=config.metadata,
            facts_only=not config.keep_input,
            recall_timeout=config.recall_timeout,
        )
        self._chat = adapter.chat(None, config.session_id)
        self.memory = self._chat.memory
        self._recorder = RunRecorder(self._chat)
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
            messages = self._messages(payload.inputs_text, snapshot.text if snapshot else None)
            self._recorder.record([each for each in messages if self._is_learned(each[1])])
            if output := payload.output_snapshot:
                self._outputs.add(seed(without_blocks(strip_headers(output.text))))

    def _is_learned(self, turn: Turn) -> bool:
        # The node's own earlier replies, and its tools' results, come round again in other roles.
        # A passthrough in `user_sources` may also carry an agent's reply.
        return turn.role == "user" and (turn.relayed or seed(turn.text) not in self._outputs)

    def _recall(self, inputs: str, top_k: int, threshold: float) -> list[MemoryItem]:
        said = [turn.text for _, turn in self._messages(inputs)]
        # A literal's prompt is the same in every run, so it is the query only if nothing else is.
        if not (query := "\n\n".join(said) or without_blocks(strip_headers(inputs))):
            return []
        found = recollect(self.memory, query, top_k + _SPARE_HITS)
        fixed = [text for _, text in fixed_texts()]
        hits = tuple(hit for hit in found.hits if not _came_from(fixed, hit))
        return items_of(replace(found, hits=hits), query, said, top_k, threshold)

    def _messages(self, inputs: str, unlabelled: str | None = None) -> list[Message]:
        """Split a node's input into what people and agents said, without the fixed texts."""
        fixed = fixed_texts()
        texts = {text for _, text in fixed}

        def is_said(section: Section) -> bool:
            # A literal that is listed in `user_sources` holds the user's words, as from a variable.
            listed = section.source in self.config.user_sources
            is_own = section.source == "TASK" or (section.source, section.text) in fixed
            return section.text not in texts or (listed and is_own)

        messages = [(s.source, self._turn(s)) for s in sections(inputs, unlabelled) if is_said(s)]
        return [(sender, turn) for sender, turn in messages if turn.text]

    def _turn(self, section: Section) -> Turn:
        config, text = self.config, without_blocks(section.text)
        agent = None if section.source in config.user_sources else section.source
        labels = {"surface": "chatdev", "session_id": config.session_id, "role": "input"}
        return Turn(
            "user" if section.role == "user" else "assistant",
            text,
            speaker=agent,
            metadata={**(self._chat.metadata or {}), **labels, "source": config.source},
            relayed=agent is not None,
        )


def _came_from(fixed_texts: list[str], hit: Hit) -> bool:
    """Recognise a literal's words in a store from version 0.1.0, which learned them."""
    lines = hit.text.splitlines()
    return hit.source == "agent" and any(all(x in text for x in lines) for text in fixed_texts)
