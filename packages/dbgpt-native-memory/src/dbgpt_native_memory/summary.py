"""The summary of older steps that stands in for them once the prompt is past its token budget."""

from typing import Any

from dbgpt.agent import AgentMessage
from dbgpt.agent.core.context.compact import (
    FullContextCompression,
    ObservationMicroCompact,
    _detect_round_boundaries,
)

ROUNDS_A_SUMMARY = 5
_MESSAGE_CHARACTERS = 3000  # DB-GPT shows the summarising model no more of any message

_Step = list[AgentMessage]


class RunningSummary(FullContextCompression):
    """Keeps its summary from round to round.

    The agent builds its messages anew each round, so DB-GPT's own class would ask the model for a
    new summary each round. This one asks at most every fifth round. In between, a step that the
    summary does not cover yet is shown with its observation cut short.
    """

    def __init__(self) -> None:
        self._summary: list[AgentMessage] = []
        self._covered: set[str] = set()
        self._rounds_to_wait = 0

    def count_round(self) -> None:
        self._rounds_to_wait -= 1

    async def compact(
        self, messages: list[AgentMessage], llm_client: Any, tracker: Any, *args: Any, **kwargs: Any
    ) -> list[AgentMessage]:
        system = [message for message in messages if message.role == "system"]
        steps = [[messages[i] for i in places] for places in _detect_round_boundaries(messages)]
        split = max(len(steps) - tracker.config.min_keep_recent_rounds, 0)
        recent = _flat(steps[split:])
        uncovered = [step for step in steps[:split] if _key(step) not in self._covered]
        if uncovered and self._rounds_to_wait <= 0:
            self._rounds_to_wait = ROUNDS_A_SUMMARY
            whole = [*self._summary_in_pieces(), *_flat(uncovered), *recent]
            first, *_ = await super().compact(whole, llm_client, tracker, *args, **kwargs)
            if first is not whole[0]:  # or else the model gave no summary
                self._summary = [first]
                self._covered.update(map(_key, uncovered))
                uncovered = []
        # DB-GPT cuts the observations that are old enough. As of this round, all of them are.
        late_round = len(uncovered) + tracker.config.max_observation_age_rounds
        cut = ObservationMicroCompact().compact(_flat(uncovered), late_round, tracker)
        return [*system, *self._summary, *cut, *recent]

    def _summary_in_pieces(self) -> list[AgentMessage]:
        text = "".join(message.content or "" for message in self._summary)
        starts = range(0, len(text), _MESSAGE_CHARACTERS)
        return [AgentMessage(text[at : at + _MESSAGE_CHARACTERS], role="human") for at in starts]


def _flat(steps: list[_Step]) -> list[AgentMessage]:
    return [message for step in steps for message in step]


def _key(step: _Step) -> str:
    """Know a step again, though its observation may have been cut since."""
    snapshot = step[-1].get_dict_context().get("snapshot_path")
    return str(snapshot or [message.content for message in step if message.role == "ai"])
