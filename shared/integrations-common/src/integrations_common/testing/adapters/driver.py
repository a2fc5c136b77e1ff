"""What a package implements so that the adapter suite can drive its real framework."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from integrations_common.memory import Memory
from integrations_common.prompt import block

Feature = Literal[
    "run",
    "arun",
    "stream",
    "astream",
    "tool_calls",  # the agent can call a tool of its own
    "memory_tools",  # the search and store tools
    "images",
    "turns",  # turns are kept, and not only their facts
    "saved_history",  # the framework keeps a history from step to step
    "replay",  # the framework can hand a finished turn over again
    "windows",  # the adapter hands history back, cut to a size
    "other_conversations",  # recall reaches past the conversation
    "backends",  # it keeps its memories in the backend at `url`
    "on_error",  # it takes on_error="raise"
    "system_prompt",  # for `ChatConformance`: the adapter can add to the system prompt
    "edits",  # for `ChatConformance`: the framework shows that a message was edited
    "trimming",  # for `ChatConformance`: the history can be cut to its newest messages
]

IMAGE = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQ"
    "DwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
"""A PNG of one pixel, in base 64."""

WEATHER = "Drizzle, 11 degrees."
"""What the agent's own tool, `weather(city: str)`, returns."""


@dataclass(frozen=True)
class Call:
    """A tool call. All but `weather` stand for the memory tools, whatever their real names."""

    tool: Literal["weather", "search", "store", "withhold"]
    arguments: Mapping[str, str]

    @property
    def name(self) -> str:
        """The tool's usual name, such as `search_memory`."""
        return self.tool if self.tool == "weather" else f"{self.tool}_memory"


@dataclass(frozen=True)
class Step:
    """One user message, and the model's script: all `calls` in one message, then `answer`.

    `user` is None for a run that names nobody. With `image`, the message also holds `IMAGE`.
    """

    text: str
    user: str | None = "alice"
    conversation: str = "c1"
    answer: str = "Noted."
    calls: tuple[Call, ...] = ()
    image: bool = False


@dataclass
class Outcome:
    """What happened in a step.

    Attributes:
        answer: What the caller got.
        prompts: For each model call, all that it read (system prompt, messages and tool results)
            as plain text: no repr and no JSON escapes.
        saved: The framework's own history after the step, in any form.
        parameters: For `search` and `store`, the parameters' names as the model was shown them.
        systems: For `ChatConformance`, the system prompt of each model call. It is also the start
            of that call's entry in `prompts`.
    """

    answer: str
    prompts: list[str]
    saved: str = ""
    parameters: dict[str, list[str]] = field(default_factory=dict)
    systems: list[str] = field(default_factory=list)


class Driver:
    """One agent with memory, on the real framework with an offline model.

    Steps with the same user and conversation continue the framework's own history. A new driver
    is a new agent with none. Where an agent belongs to one user, keep one for each user and
    conversation. Steps of different users run at once, from threads and from coroutines.

    Args:
        url: The backend.
        options: `recall_timeout` and, in some tests, others of `Adapter`'s: pass them on.
    """

    module: ClassVar[str]
    """The adapter's import name."""

    lacks: ClassVar[Mapping[Feature, str]] = {}
    """What the framework does not have, each with the reason. Nothing else is ever skipped."""

    instructions: ClassVar[str] = "You are a concierge who adores opera."
    """Give the agent this system prompt."""

    markers: ClassVar[tuple[str, str]] = (block.OPEN, block.CLOSE)
    """What opens and closes recalled text in a prompt."""

    def __init__(self, url: str, **options: Any) -> None:
        self.url = url
        self.options = options

    def run(self, step: Step) -> Outcome:
        raise self._missing("run")

    async def arun(self, step: Step) -> Outcome:
        """Let the model await something, so that concurrent steps really interleave."""
        raise self._missing("arun")

    def stream(self, step: Step) -> Outcome:
        raise self._missing("stream")

    async def astream(self, step: Step) -> Outcome:
        raise self._missing("astream")

    def replay(self, step: Step) -> None:
        """Have the framework hand over `step`, which has just run, again: a reload or a resume."""
        raise self._missing("replay")

    def window(self, step: Step, size: int) -> tuple[set[str], set[str]]:
        """Run `step` with history cut to `size`; return the ids of calls and of results left."""
        raise self._missing("windows")

    def edit(self, step: Step, back: int) -> Outcome:
        """Edit the user's message `back` messages ago (1 is their latest) to `step`, and run it."""
        raise self._missing("edits")

    def trim(self, step: Step) -> None:
        """Drop the first exchange from the framework's history of `step`'s conversation."""
        raise self._missing("trimming")

    @staticmethod
    def user_in(context: Any) -> str:
        """Return the user from what the adapter passes to an option that is a function."""
        return str(context["user_id"] if isinstance(context, Mapping) else context.user_id)

    def memory(self, user: str) -> Memory:
        """Return where the adapter keeps this user. Override it for a tenant or another outbox."""
        return Memory(user, self.url, recall_timeout=60)

    def settle(self, user: str) -> None:
        """Wait until all that was recorded can be recalled."""
        self.memory(user).flush(60)

    def turns(self, user: str, conversation: str) -> list[tuple[str, str]]:
        """Return the role and text of each stored turn."""
        return [(turn.role, turn.text) for turn in self.memory(user).history(conversation)]

    def facts(self, user: str) -> list[str]:
        return [fact.text for fact in self.memory(user).facts()]

    def _missing(self, feature: Feature) -> NotImplementedError:
        return NotImplementedError(f"Implement {feature!r}, or give the reason in `lacks`.")
