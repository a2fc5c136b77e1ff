"""The agent's limits, and how many tokens a prompt takes."""

import weakref
from typing import Any, cast

from camel.agents import ChatAgent
from camel.memories import ScoreBasedContextCreator
from camel.models import AnthropicModel
from camel.utils import BaseTokenCounter

from synap_camel_ai.history import Item

_TOKEN_LIMIT = 128_000  # for a memory that belongs to no agent
_SUMMARIZE_PERCENT = 50


class Estimate(BaseTokenCounter):
    """Needs no tokenizer, and so no download."""

    def count_tokens_from_messages(self, messages: list[Any]) -> int:
        return sum(Item.of(message).tokens for message in messages)

    def encode(self, text: str) -> list[int]:
        return list(text.encode(errors="replace"))

    def decode(self, token_ids: list[int]) -> str:
        return bytes(token_ids).decode(errors="ignore")


class Limits(ScoreBasedContextCreator):
    """The memory's context creator. What it was not given, it takes from the agent."""

    def __init__(self, token_counter: BaseTokenCounter | None, token_limit: int | None) -> None:
        super().__init__(Estimate(), _TOKEN_LIMIT)
        self._given = (token_counter, token_limit)
        self._agent: weakref.ref[ChatAgent] | None = None
        self._counted: list[Item] = []
        self._reported: tuple[Item, int] | None = None

    def follow(self, agent: ChatAgent) -> None:
        self._agent = weakref.ref(agent)

    @property
    def agent(self) -> ChatAgent | None:
        return self._agent() if self._agent else None

    @property
    def token_counter(self) -> BaseTokenCounter:
        agent = self.agent
        return self._given[0] or (agent.model_backend.token_counter if agent else Estimate())

    @property
    def token_limit(self) -> int:
        agent = self.agent
        return self._given[1] or (agent.token_limit if agent else _TOKEN_LIMIT)

    @property
    def threshold(self) -> int:
        """The tokens past which CAMEL's summarizer fires or, if it is off, would by default."""
        agent = self.agent
        limit = min(self.token_limit, agent.token_limit) if agent else self.token_limit
        return limit * ((agent and agent.summarize_threshold) or _SUMMARIZE_PERCENT) // 100

    @property
    def one_system_message(self) -> bool:
        """CAMEL's Anthropic backend keeps only the last, which would lose the instructions."""
        models = self.agent.model_backend.models if self.agent else []
        return any(isinstance(model, AnthropicModel) for model in models)

    def count(self, prompt: list[Item]) -> int:
        """Count by the provider's last total and what changed since, else by the counter.

        CAMEL's own cache goes by the number of messages, which recall and compaction change.
        """
        self._counted = prompt
        if not self._reported or self._reported[0] not in prompt:
            messages = cast(Any, [item.message for item in prompt])
            return self.token_counter.count_tokens_from_messages(messages)
        last, correction = self._reported
        estimate = sum(item.tokens for item in prompt)
        answer = prompt[prompt.index(last) + 1 :][:1]  # the provider's total holds it already
        return max(estimate + correction - sum(item.tokens for item in answer), estimate // 3)

    def set_cached_token_count(self, token_count: int, message_count: int) -> None:
        if sent := self._counted:
            self._reported = (sent[-1], token_count - sum(item.tokens for item in sent))

    def clear_cache(self) -> None:
        self._reported = None
