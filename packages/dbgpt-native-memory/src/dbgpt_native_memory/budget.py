"""DB-GPT's context management, made to work with no tokenizer and with summaries."""

from collections.abc import Awaitable, Callable
from typing import Any

from dbgpt.agent import AgentMessage
from dbgpt.agent.core.context import ContextManager

from dbgpt_native_memory.summary import RunningSummary
from integrations_common.adapter import count_tokens


class Budget(ContextManager):
    """Takes over from the manager that DB-GPT made. `choose_model` names the agent's model."""

    def __init__(self, native: ContextManager, choose_model: Callable[[], Awaitable[str]]) -> None:
        named = native.tracker.model_name
        summariser: Any = native.llm_client and _Summariser(native.llm_client, named, choose_model)
        super().__init__(native.config, named, summariser, native.on_status_event)
        # DB-GPT 0.8.2 reads this without setting it, and skips the summary if it is empty.
        self.model_name = named or "chosen when needed"
        # Its own tokenizer fails without tiktoken, and downloads a vocabulary with it.
        tokenizer: Any = _Estimate()
        self.tracker._tokenizer = tokenizer
        self._summary = self._layer3 = RunningSummary()

    async def manage_context(
        self, messages: list[AgentMessage], current_round: int, task_progress: str | None = None
    ) -> list[AgentMessage]:
        """Count the rounds that are shown, or a long run's newest observation passes for old."""
        self._summary.count_round()
        shown = sum((message.content or "").startswith("Observation:") for message in messages)
        return await super().manage_context(messages, shown, task_progress)


class _Estimate:
    def count_token(self, text: str, model_name: str | None = None) -> int:
        return count_tokens(text)


class _Summariser:
    def __init__(self, client: Any, model: str | None, choose: Callable[[], Awaitable[str]]):
        self._client = client
        self._model = model
        self._choose = choose

    async def generate_text(self, prompt: str, max_new_tokens: int, **_: object) -> str:
        summary = await self._client.create(
            messages=[{"role": "human", "content": prompt}],
            llm_model=self._model or await self._choose(),
            max_new_tokens=max_new_tokens,
            temperature=0.0,
            stream_out=False,
        )
        return str(summary or "")

    generate_llm_text = generate_text  # what DB-GPT 0.8.1 calls, and does not have
