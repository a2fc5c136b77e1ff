"""DB-GPT's memory tiers, mended so that every step is kept and the newest is always shown."""

import copy
import functools
import json
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Any, Self, TypeVar

from dbgpt.agent import (
    AgentMemoryFragment,
    EnhancedShortTermMemory,
    HybridMemory,
    LongTermMemory,
)

from dbgpt_native_memory.vectors import StepVectors, in_time
from integrations_common import BackendUnavailable
from integrations_common.adapter import (
    Breaker,
    CircuitOpen,
    OnceLog,
    describe,
    ends,
    excerpt,
    threaded,
)

T = TypeVar("T")
Step = AgentMemoryFragment

WINDOW = 10
_FOR_QUESTION, _FOR_OBSERVATION = 4, 2
_LEAST_SIMILARITY = 0.1  # low, because each model has a scale of its own
_RECALLED_CHARACTERS = 2000
_PASSAGE, _STRIDE, _PASSAGES = 700, 600, 16


class ShortTerm(EnhancedShortTermMemory[Step]):
    """The latest steps, in order.

    DB-GPT's own draws lots to promote a step, and can then drop the newest. Here every step is
    in long-term memory already.
    """

    async def write(self, memory_fragment: Step, now: Any = None, op: Any = None) -> None:
        self._fragments = [*self._fragments, memory_fragment][-self._buffer_size :]


class LongTerm(LongTermMemory[Step]):
    """Every step of the conversation, found by meaning. A fault is logged, and never raised."""

    def __init__(self, executor: ThreadPoolExecutor, vectors: StepVectors) -> None:
        super().__init__(executor, vectors)
        self._vectors = vectors
        self._steps: dict[str, Step] = {}
        self._indexed = vectors.steps()
        self._embed = functools.lru_cache(maxsize=4)(vectors.embeddings.embed_query)
        self._breaker = Breaker(failures=2, cool_down=30)
        self._log = OnceLog()

    async def write(self, memory_fragment: Step, now: Any = None, op: Any = None) -> None:
        await self.write_batch([memory_fragment])

    async def write_batch(self, memory_fragments: list[Step], now: Any = None) -> None:
        """Embed each step that has no vectors: new, missed in an outage, or another model's."""
        self._steps.update((str(step.id), step) for step in memory_fragments)
        for key in [key for key in reversed(self._steps) if key not in self._indexed]:
            if not await self._attempt(functools.partial(self._index, key), False):
                break

    async def fetch_memories(self, observation: str, now: Any = None) -> list[Step]:
        return await self.recall(observation, observation, ())

    async def recall(self, question: str, observation: str, shown: Collection[Step]) -> list[Step]:
        """Return other steps that bear on the question or on the observation, oldest first."""
        without = {str(step.id) for step in shown}
        if not self._indexed - without:
            return []
        limits = {observation: _FOR_OBSERVATION, question or observation: _FOR_QUESTION}

        def search() -> list[Step]:
            found: dict[str, str] = {}
            for text, limit in limits.items():
                if query := ends(text, _PASSAGE).strip():
                    near = self._vectors.nearest(self._embed(query), without)
                    keys = [k for k in near if near[k] >= _LEAST_SIMILARITY and k in self._steps]
                    found.update(dict.fromkeys(keys[:limit], query))
            return [_brief(step, found[key]) for key, step in self._steps.items() if key in found]

        return await self._attempt(search, [])

    async def clear(self) -> list[Step]:
        await threaded(self._vectors.clear)()
        steps, self._steps, self._indexed = list(self._steps.values()), {}, set()
        return steps

    def _index(self, key: str) -> bool:
        if passages := _passages(self._steps[key]):
            self._vectors.add(key, passages)
        self._indexed.add(key)
        return True

    async def _attempt(self, work: Callable[[], T], default: T) -> T:
        what = "Long-term memory failed, so the agent goes on with its latest steps"
        try:
            self._breaker.check()
            result: Any = await threaded(in_time)(work)
        except CircuitOpen:
            return default
        except Exception as error:  # noqa: BLE001 - the caller's embedder can raise anything
            self._breaker.failed(BackendUnavailable(describe(error)))
            self._log.failed(what, error)
            return default
        self._breaker.succeeded()
        self._log.succeeded(what)
        done: T = result
        return done


class Hybrid(HybridMemory[Step]):
    """Recalled steps, then the latest. `question` is what the agent is working on."""

    question = ""
    _short_term_memory: ShortTerm
    _long_term_memory: LongTerm

    @classmethod
    def on(cls, vectors: StepVectors) -> Self:
        executor = ThreadPoolExecutor()  # the base classes ask for one; it never starts a thread
        memory: Self = cls.from_vstore(
            vectors,
            vectors.embeddings,
            executor,
            short_term_memory=ShortTerm(vectors.embeddings, executor, WINDOW),
            long_term_memory=LongTerm(executor, vectors),
        )
        return memory

    def structure_clone(self, now: datetime | None = None) -> Self:
        """Keep the classes, which DB-GPT's clone loses. The long-term tier stays shared."""
        clone = copy.copy(self)
        clone._short_term_memory = copy.copy(self._short_term_memory)
        clone._short_term_memory._fragments = []
        return clone

    async def write(self, memory_fragment: Step, now: Any = None, op: Any = None) -> None:
        await self.write_batch([memory_fragment])

    async def write_batch(self, memory_fragments: list[Step], now: Any = None) -> None:
        await self._short_term_memory.write_batch(memory_fragments[-WINDOW:])
        await self._long_term_memory.write_batch(memory_fragments)

    async def read(
        self, observation: str, alpha: Any = None, beta: Any = None, gamma: Any = None
    ) -> list[Step]:
        latest = self._short_term_memory.short_term_memories
        return [*await self._long_term_memory.recall(self.question, observation, latest), *latest]

    async def clear(self) -> list[Step]:
        await self._short_term_memory.clear()
        return await self._long_term_memory.clear()


def _passages(step: Step) -> list[str]:
    """Return why the step was taken, and what it found in pieces that a small model reads whole."""
    fields = json.loads(step.raw_observation)
    purpose = (fields.get(name) for name in ("question", "thought", "action_input"))
    texts = ["\n".join(filter(None, purpose)), fields.get("observation") or ""]
    passages = []
    for text in texts:
        starts = range(0, max(len(text) - (_PASSAGE - _STRIDE), 1), _STRIDE)
        if len(starts) > _PASSAGES:  # spread over the whole text, with both its ends
            starts = range(0, len(text) - _STRIDE, (len(text) - _PASSAGE) // (_PASSAGES - 1))
        passages += [text[start : start + _PASSAGE] for start in starts]
    return [passage for passage in passages if passage.strip()]


def _brief(step: Step, query: str) -> Step:
    """Cut a recalled step to what bears on the query. Its snapshot has the rest."""
    fields = {
        name: excerpt(value, query, _RECALLED_CHARACTERS) if isinstance(value, str) else value
        for name, value in json.loads(step.raw_observation).items()
    }
    text = json.dumps(fields, ensure_ascii=False)
    return Step(text, memory_id=step.id, snapshot_path=step.snapshot_path)
