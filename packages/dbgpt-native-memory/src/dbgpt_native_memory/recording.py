"""The half of the agent that writes steps down and reads them back."""

import json
import secrets
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from dbgpt.agent import ActionOutput, Agent, AgentMemoryFragment, AgentMessage
from dbgpt.agent.expand.react_agent import ReActAgent
from pydantic import PrivateAttr

from dbgpt_native_memory.results import QueryResult, sql_in
from dbgpt_native_memory.rows import Question
from dbgpt_native_memory.tables import Table, table_in, without_aliases
from dbgpt_native_memory.workspace import Workspace
from integrations_common.adapter import seed, threaded

_NO_STEP = "The run was stopped before I took a step, so this question has no answer."


class RecordingAgent(ReActAgent):
    """Stores each question and step once, without secrets, however the agent is called."""

    _workspace: Workspace = PrivateAttr()
    _will_send_reply: bool = PrivateAttr(False)
    _sql: str = PrivateAttr("")

    async def act(self, message: AgentMessage, *args: Any, **kwargs: Any) -> ActionOutput:
        steps = self.parser.parse_current_step(message.content or "")
        self._sql = sql_in(steps[0].action_input) if steps else ""
        return await super().act(message, *args, **kwargs)

    async def write_memories(
        self,
        question: str,
        ai_message: str,
        action_output: ActionOutput | None = None,
        check_pass: bool = True,
        check_fail_reason: str | None = None,
        current_retry_counter: int | None = None,
    ) -> AgentMemoryFragment:
        """Remember a scrubbed copy. The caller still gets the step as it was."""
        if action_output is None:
            raise ValueError("A step cannot be remembered without its action output.")
        # DB-GPT labels this a thought when it shows it again.
        texts = [question, ai_message.removeprefix("Thought:").lstrip(), check_fail_reason]
        (question, thought, reason), clean, result = await threaded(self._scrubbed)(
            texts, action_output, check_pass
        )
        fragment = await super().write_memories(
            question, thought, clean, check_pass, reason, current_retry_counter
        )
        action_output.memory_fragments = clean.memory_fragments = {
            **(clean.memory_fragments or {}),
            "passed": check_pass,
            "snapshot": fragment.snapshot_path and Path(fragment.snapshot_path).name,
            "result": result and asdict(result),
        }
        self._note(clean)
        return fragment

    async def recovering_memory(self, action_outputs: list[ActionOutput]) -> None:
        fragments = []
        for output in action_outputs:
            if isinstance(output, Question):
                fragments += self._begin_question(output.content)
                continue
            self._note(output)
            if kept := output.memory_fragments:
                fragment = self.memory_fragment_class.build_from(
                    kept["memory"], memory_id=kept.get("id")
                )
                fragment.snapshot_path = self._workspace.journal.snapshot_of(output)
                fragments.append(fragment)
        await self.memory.write_batch(fragments)

    async def _store_question(self, question: str) -> None:
        """DB-GPT stores a question only as part of the first step, which may never be taken."""
        await self.memory.write_batch(self._begin_question(question))
        # A question that came through `receive` has a row already.
        if not self._will_send_reply:
            await self._a_append_message(AgentMessage(content=question), None, self)

    def _begin_question(self, question: str) -> list[AgentMemoryFragment]:
        """Return a memory of the question before this one, if that was stopped before any step."""
        journal = self._workspace.journal
        stopped = journal.stepless_question
        journal.begin(question)
        if stopped in (None, question):
            return []
        text = json.dumps({"question": stopped, "thought": _NO_STEP}, ensure_ascii=False)
        id = int(seed(stopped, journal.steps)[:15], 16)  # the same in any process
        return [self.memory_fragment_class.build_from(text, memory_id=id)]

    async def receive(
        self,
        message: AgentMessage,
        sender: Agent,
        reviewer: Agent | None = None,
        request_reply: bool | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        before = self._will_send_reply
        self._will_send_reply = before or bool(request_reply)
        try:
            await super().receive(message, sender, reviewer, request_reply, *args, **kwargs)
        finally:
            self._will_send_reply = before

    async def send(
        self, message: AgentMessage, recipient: Agent, *args: Any, **kwargs: Any
    ) -> None:
        """The recipient stores a step, which is no use if it has a memory of its own."""
        theirs = getattr(getattr(recipient, "memory", None), "gpts_memory", None)
        if message.action_report and theirs is not self.memory.gpts_memory:
            await self._a_append_message(message, None, self)
        await super().send(message, recipient, *args, **kwargs)

    async def adjust_final_message(self, is_success: bool, reply_message: AgentMessage) -> Any:
        """DB-GPT's loop ends before it sends, and so stores, the last step."""
        if not self._will_send_reply:
            await self._a_append_message(reply_message, None, self)
        return await super().adjust_final_message(is_success, reply_message)

    def _note(self, output: ActionOutput) -> None:
        self._workspace.journal.add(output)
        if self._workspace.settings.native_memory:
            self._task_progress = list(self._workspace.journal.progress)

    def _scrubbed(
        self, texts: list[Any], output: ActionOutput, passed: bool
    ) -> tuple[list[Any], ActionOutput, QueryResult | None]:
        table = self._table_in(output.observations or "")
        texts, fields, sql = self._workspace.scrub([texts, output.to_dict(), self._sql])
        clean = ActionOutput(**fields)
        if not (sql and passed and not output.terminate):
            return texts, clean, None
        if clean.observations != output.observations:
            table = table_in(clean.observations or "", sql)
        return texts, clean, QueryResult.sample(sql, table, clean.observations or "")

    def _table_in(self, output: str) -> Table | None:
        if table := table_in(output, self._sql):
            self._workspace.scrub.learn_columns(table)
            self._workspace.scrub.learn_columns(without_aliases(table, self._sql))
        return table

    def _write_op_snapshot(self, step: int, *args: Any, **kwargs: Any) -> str | None:
        """Number on from earlier questions, in a folder that no id can lead out of."""
        folder = self._workspace.folder
        place = SimpleNamespace(output_dir=str(folder.parent), conv_id=folder.name)
        writer: Any = SimpleNamespace(agent_context=place)
        number = self._workspace.journal.steps + 1
        return ReActAgent._write_op_snapshot(writer, number, *args, **kwargs)

    def _init_tool_result_storage(self, config: Any) -> None:
        """From 0.8.2, DB-GPT moves a large result to a file before any memory has seen it."""
        super()._init_tool_result_storage(config)
        storage = vars(self)["_result_storage"]
        storage.storage_dir = str(self._workspace.folder / "persisted_results")
        persist = storage.maybe_persist

        def maybe_persist(content: str, tool_name: str, **_: object) -> Any:
            if len(content) <= storage.resolve_threshold(tool_name):
                return content, None
            self._table_in(content)
            # Its own name for the file is an address in RAM, which a later result can have too.
            name = f"{tool_name}_{secrets.token_hex(8)}"
            return persist(self._workspace.scrub(content), tool_name, name, threshold=0)

        storage.maybe_persist = maybe_persist
