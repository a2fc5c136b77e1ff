"""Keeping an agent's memory when `kickoff_for_each`, `train` or `test` copies the agent."""

from functools import wraps

from crewai.agents.agent_builder.base_agent import BaseAgent

from memwell_crewai.memory import LongTermMemory


def keep_memory_in_copies() -> None:
    """Wrap `copy`, which rebuilds any memory as CrewAI's own class, and has no hook."""
    rebuild = BaseAgent.copy

    @wraps(rebuild)
    def copy(self: BaseAgent) -> BaseAgent:
        copied = rebuild(self)
        if isinstance(self.memory, LongTermMemory):
            copied.memory = self.memory
        return copied

    BaseAgent.copy = copy  # type: ignore[assignment]
