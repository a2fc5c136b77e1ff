"""A team's memory, and one run of the team."""

import secrets
import time
from typing import Any, Self, Unpack

from pydantic_core import to_json

from integrations_common import Backend, ConfigurationError, Memory, Turn
from integrations_common.adapter import (
    Adapter,
    Chat,
    Options,
    check_id,
    deliver,
    queued,
    strip_blocks,
    threaded,
)

FINDINGS = "findings"
"""The conversation that holds every run's findings."""

# Makes the whole text one fact. Otherwise only sentences that read like facts would be kept.
_WHOLE = {"finding": True}
_FIX = 'Pass user_id=... to TeamMemory, or call team.run({"user_id": ...}).'


class TeamMemory:
    """What a team of agents keeps from run to run. One object serves all runs and threads.

    Args:
        backend: A URL or a `Backend`. By default `MEMWELL_URL`, else a file in the data folder.
        end_timeout: The seconds that a run's end waits for its findings to be recallable, if
            the backend is up.
        options: `user_id` names the team, or whoever it works for. The rest are any adapter's.

    Raises:
        ConfigurationError: A setting is wrong.
    """

    def __init__(
        self,
        backend: str | Backend | None = None,
        *,
        end_timeout: float = 10.0,
        **options: Unpack[Options],
    ) -> None:
        if not isinstance(end_timeout, int | float) or not 0 < end_timeout <= 3600:
            raise ConfigurationError(f"end_timeout is 0 to 3600 s; got {end_timeout!r}.")
        if options.get("facts_only"):
            raise ConfigurationError("facts_only would drop findings, which are kept whole.")
        self._adapter = Adapter(backend, _FIX, **options)
        self._end_timeout = end_timeout

    def run(self, context: object = None) -> "Run":
        """Start a run. A `user_id` key or attribute of `context` overrides the team's."""
        return Run(self._adapter.chat(context, FINDINGS), self._end_timeout)

    def memory(self, context: object = None) -> Memory:
        """Return the long-term memory itself, to search it or to delete from it."""
        return self._adapter.memory(context)


class Run:
    """One run of the team. Its agents may share it between threads and coroutines.

    Attributes:
        shared: The run's own map, for exact reads. What is put here directly is never captured.
    """

    def __init__(self, chat: Chat, end_timeout: float) -> None:
        self.shared: dict[str, Any] = {}
        self._chat = chat
        self._end_timeout = end_timeout
        self._captured: list[tuple[str, Turn]] = []
        self._latest: dict[str, Turn] = {}
        self._lost = False

    def report(self, agent: str, result: object, *, key: str = "result", task: str = "") -> None:
        """Put `result` in `shared` at `agent/key`, and keep it as that agent's finding.

        A result that is no string is kept as JSON. Give `task` if the result does not name its own
        subject, as "Yes, the second one" does not.

        Raises:
            InvalidInput: `agent` is no name.
        """
        check_id("agent", agent)
        self.shared[f"{agent}/{key}"] = result
        with self._chat.guard("Capturing a finding"):
            try:
                self._capture(agent, _text(result), _text(task))
            except Exception:
                self._lost = True
                raise

    def recall(self, task: str) -> str:
        """Return a prompt block of what bears on `task`, or `""`. A failure is logged."""
        with self._chat.guard("Recall"):
            quoted = [finding for said, finding in self._captured if said in task]
            return self._chat.memory.context(
                task, self._chat.budget, conversation_id=FINDINGS, exclude=quoted
            )
        return ""

    def prompt(self, task: str) -> str:
        """Return `task`, after what is recalled for it."""
        block = self.recall(task)
        return f"{block}\n\n{task}" if block else task

    def end(self) -> bool:
        """Wait until the run's findings are recallable, and say whether all of them are.

        In an outage it returns False without waiting, and the findings are delivered later.
        """
        if not (ours := {finding.id for _, finding in self._captured}):
            return not self._lost
        with self._chat.guard("Waiting for the run's findings"):
            deadline = time.monotonic() + self._end_timeout
            deliver(self._chat.memory, self._end_timeout)
            self._chat.memory.flush(max(deadline - time.monotonic(), 0))
            refused = queued(self._chat.memory, FINDINGS)
            return not self._lost and ours.isdisjoint(turn.id for turn in refused)
        return False

    areport = threaded(report)
    arecall = threaded(recall)
    aprompt = threaded(prompt)
    aend = threaded(end)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aend()

    def _capture(self, agent: str, result: str, task: str) -> None:
        if not result:
            return
        text = f"Task: {task}\nResult: {result}" if task else result
        # Only a direct repeat is dropped. Words that come again later may be a change of mind, so
        # they get a new id, and the backend merges them into the fact that they restate.
        if (latest := self._latest.get(agent)) and latest.text == text:
            return
        metadata = {**(self._chat.metadata or {}), **_WHOLE}
        finding = Turn("user", text, secrets.token_hex(16), agent, metadata=metadata, relayed=True)
        self._captured.append((result, finding))
        self._chat.memory.record([finding], FINDINGS)
        self._latest[agent] = finding


def _text(result: object) -> str:
    """Return a result's own words: an agent may echo the block that it was given."""
    if result is None:
        return ""
    text = result if isinstance(result, str) else to_json(result, fallback=str).decode()
    return strip_blocks(text).strip()
