"""The `todowrite` tool, and its list as plan rows."""

import json
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

from dbgpt.agent.core.memory.gpts import GptsPlan
from dbgpt.agent.resource import FunctionTool
from pydantic import Field, StringConstraints, TypeAdapter, ValidationError

from dbgpt_native_memory.conversation import TODOS_SUFFIX
from dbgpt_native_memory.rows import PlansMemory
from dbgpt_native_memory.scrub import Scrubber
from integrations_common.adapter import escape, threaded, wrap

_DESCRIPTION = (
    "Keep the task list for work of three or more steps. Pass the whole list each time, and mark "
    "an item completed only once it is done."
)
_ARGUMENT = (
    'A list of {"content": "...", "status": "pending|in_progress|completed|cancelled", '
    '"priority": "high|medium|low"}'
)
_STATES = {
    "pending": "todo",
    "in_progress": "running",
    "completed": "complete",
    "cancelled": "cancelled",
}
_STATUSES: dict[str | None, Any] = {state: status for status, state in _STATES.items()}


@dataclass(frozen=True)
class Todo:
    content: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
    status: Literal["pending", "in_progress", "completed", "cancelled"] = "pending"
    priority: Literal["high", "medium", "low"] = "medium"


_TODOS: TypeAdapter[list[Todo]] = TypeAdapter(Annotated[list[Todo], Field(max_length=100)])


class TodoList:
    """Only `todowrite` changes it. Without `plans` it lasts as long as the agent.

    Its rows have an id of their own, because DB-GPT's planner deletes every row under the
    conversation's id when it plans, and runs every row that it finds there.
    """

    def __init__(self, conversation_id: str, plans: PlansMemory | None, scrub: Scrubber) -> None:
        self._id = conversation_id + TODOS_SUFFIX
        self._plans = plans
        self._scrub = scrub
        self.items = list(map(_todo, plans.get_by_conv_id(self._id))) if plans else []

    def tool(self) -> FunctionTool:
        async def todowrite(todos: Any) -> str:
            return await threaded(self._write)(todos)

        args = {"todos": {"type": "array", "description": _ARGUMENT}}
        return FunctionTool("todowrite", todowrite, _DESCRIPTION, dict(args))

    def block(self) -> str:
        """Return the list for the prompt, while any of it is open."""
        if all(todo.status in ("completed", "cancelled") for todo in self.items):
            return ""
        lines = (f"[{t.status}, {t.priority}] {escape(t.content)}" for t in self.items)
        return wrap("Your todo list, as todowrite last saved it.", lines)

    def _write(self, todos: Any) -> str:
        read = _TODOS.validate_json if isinstance(todos, str) else _TODOS.validate_python
        try:
            items = read(self._scrub(todos))
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, ("todos", *first["loc"])))
            raise ValueError(f"The list is unchanged. {place}: {first['msg']}.") from None
        if self._plans:
            self._plans.replace(self._id, [self._plan(*each) for each in enumerate(items, 1)])
        self.items = items
        done = sum(todo.status == "completed" for todo in items)
        # The DB-GPT server draws its task list from `__todos__`.
        saved = {"output_type": "text", "content": f"Saved: {done} of {len(items)} completed."}
        echo = {"chunks": [saved], "__todos__": list(map(asdict, items))}
        return json.dumps(echo, ensure_ascii=False)

    def _plan(self, number: int, todo: Todo) -> GptsPlan:
        # The table has no column for a priority.
        return GptsPlan(
            self._id,
            number,
            todo.content,
            sub_task_title=todo.content[:255],
            resource_name=todo.priority,
            state=_STATES[todo.status],
        )


def _todo(plan: Any) -> Todo:
    return Todo(plan.sub_task_content, _STATUSES.get(plan.state, "pending"), plan.resource_name)
