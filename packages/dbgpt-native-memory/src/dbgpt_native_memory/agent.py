"""The agent: what its model is shown each round, and how to ask it something."""

import asyncio
from typing import Any

from dbgpt.agent import Agent, AgentMessage
from pydantic import PrivateAttr

from dbgpt_native_memory import logs
from dbgpt_native_memory.budget import Budget
from dbgpt_native_memory.recording import RecordingAgent
from dbgpt_native_memory.results import QueryResult
from dbgpt_native_memory.tiers import Hybrid
from dbgpt_native_memory.todos import Todo
from integrations_common import MemwellError
from integrations_common.adapter import escape, redact, threaded


class NoAnswer(MemwellError):
    """The run failed, or ran out of steps or time. `reply` is its last message."""

    def __init__(self, message: str, reply: AgentMessage) -> None:
        super().__init__(message)
        self.reply = reply


class NativeReActAgent(RecordingAgent):
    """A `ReActAgent` of one conversation, which `native_agent` makes. One question at a time."""

    _variables: dict[str, str] = PrivateAttr(default_factory=dict)
    _question: str = PrivateAttr("")
    _about_user: str = PrivateAttr("")
    _memories_shown: int = PrivateAttr(0)

    async def ask(self, question: str, **kwargs: Any) -> Any:
        """Return the final answer, usually text. `kwargs` go to `generate_reply`.

        Raises:
            NoAnswer: The model did not get to `terminate`. Ask again, and it goes on from there.
        """
        reply = await self.generate_reply(AgentMessage(content=question), sender=self, **kwargs)
        report = reply.action_report
        if report is None:
            raise NoAnswer(f"The run failed: {escape(redact(reply.content or ''))[:600]}", reply)
        if not report.terminate:
            raise NoAnswer("The run ended before an answer: it ran out of steps or time.", reply)
        steps = self.parser.parse_current_step(reply.content or "")
        answer = self.parser.get_final_output(steps)
        return answer if answer is not None else steps[0].action_input or report.content

    @property
    def todos(self) -> list[Todo]:
        return list(self._workspace.todos.items)

    @property
    def query_results(self) -> list[QueryResult]:
        """What each query of the conversation returned, oldest first."""
        return list(self._workspace.journal.results)

    @property
    def task_progress_summary(self) -> str | None:
        if self._workspace.settings.native_memory:
            return self._workspace.journal.summary()
        return super().task_progress_summary

    async def generate_reply(self, *args: Any, **kwargs: Any) -> AgentMessage:  # type: ignore[misc]
        """DB-GPT marks this method as final, but no other spans all that a run logs and traces."""
        with logs.without_prompts():
            return await super().generate_reply(*args, **kwargs)

    def init_context_management(self, *args: Any, **kwargs: Any) -> None:
        super().init_context_management(*args, **kwargs)
        native = vars(self)["_context_manager"]
        object.__setattr__(self, "_context_manager", Budget(native, self._a_select_llm_model))

    async def generate_resource_variables(self, resource_prompt: str | None = None) -> Any:
        """Text from outside goes in as a variable, so that it is never read as a template."""
        native = await super().generate_resource_variables(resource_prompt)
        return {**native, **self._variables, "question": self._question}

    async def build_system_prompt(self, *args: Any, **kwargs: Any) -> str:
        """Add what is remembered after whichever template is in use."""
        parts = [await super().build_system_prompt(*args, **kwargs)]
        if self._workspace.settings.native_memory:
            journal, todos = self._workspace.journal, self._workspace.todos
            parts += [
                self._about_user,
                journal.earlier_block(),
                journal.results_block(),
                todos.block(),
            ]
        return "\n\n".join(filter(None, parts))

    async def read_memories(self, observation: str) -> Any:
        # The embedder may be a remote service.
        messages = await super().read_memories(await threaded(self._workspace.scrub)(observation))
        self._memories_shown = sum(getattr(m, "role", None) == "ai" for m in messages)
        return messages

    async def _load_thinking_messages(
        self, received_message: AgentMessage, sender: Agent, *args: Any, **kwargs: Any
    ) -> Any:
        done = kwargs.get("current_retry_counter") or 0
        if not done and received_message.content:
            await self._begin(received_message.content, sender)
        loaded = await super()._load_thinking_messages(received_message, sender, *args, **kwargs)
        if self._workspace.settings.development:
            self._log_prompt([message.content or "" for message in loaded[0]], done)
        return loaded

    async def _begin(self, question: str, sender: Agent) -> None:
        self._question = question
        storing = asyncio.ensure_future(self._take_in(question, sender))
        try:
            await asyncio.shield(storing)
        except asyncio.CancelledError:
            await storing  # a run that is stopped this early still keeps its question
            raise

    async def _take_in(self, question: str, sender: Agent) -> None:
        clean = await threaded(self._workspace.scrub)(question)
        await self._store_question(clean)
        if isinstance(self.memory.memory, Hybrid):
            self.memory.memory.question = clean
        if facts := self._workspace.facts:
            self._about_user = await threaded(facts.block_for)(clean)
            if sender is self or getattr(sender, "is_human", False):  # and not another agent
                await threaded(facts.learn)(clean)

    def _log_prompt(self, texts: list[str], done: int) -> None:
        progress = self.task_progress_summary
        logs.prompt_built(
            native=self._workspace.settings.native_prompt,
            question_present=any(self._question in text for text in texts),
            task_progress_present=bool(progress and progress in texts[0]),
            recent_memories_count=self._memories_shown,
            observation_present=done > 0 and texts[-1].startswith("Observation:"),
            conversation_id=self.not_null_agent_context.conv_id,
            round=done + 1,
        )

    def _print_received_message(self, message: AgentMessage, sender: Agent) -> None:
        """DB-GPT prints every message, secrets included, whatever `verbose` says."""
        if self.not_null_agent_context.verbose:
            super()._print_received_message(message, sender)

    def __repr__(self) -> str:
        """DB-GPT logs the sender of each question, and pydantic would show the whole prompt."""
        return f"{type(self).__name__}({self.name!r})"

    __str__ = __repr__
