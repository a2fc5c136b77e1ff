"""DB-GPT's `gpts_messages` and `gpts_plans`, matched by exact id and free of secrets."""

import json
import threading
from asyncio import Queue
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from dbgpt.agent import ActionOutput, GptsMemory
from dbgpt.agent.core.memory.gpts import GptsMessage, GptsPlan, GptsPlansMemory
from dbgpt.storage.metadata import DatabaseManager, db
from dbgpt_serve.agent.agents.db_gpts_memory import MetaDbGptsMessageMemory, MetaDbGptsPlansMemory
from dbgpt_serve.agent.db.gpts_messages_db import GptsMessagesDao, GptsMessagesEntity
from dbgpt_serve.agent.db.gpts_plans_db import GptsPlansDao, GptsPlansEntity
from sqlalchemy import URL, NullPool
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from dbgpt_native_memory.conversation import check_conversation_id
from dbgpt_native_memory.scrub import Scrubber
from dbgpt_native_memory.settings import Settings, private_folder
from integrations_common import ConfigurationError
from integrations_common.adapter import shared, threaded

Guard = Callable[[str], AbstractContextManager[None]]
"""Applies `on_error` to a piece of our own work."""

_MESSAGE_TEXT = (
    "content",
    "current_goal",
    "context",
    "review_info",
    "action_report",
    "resource_info",
)
_PLAN_TEXT = ("sub_task_title", "sub_task_content", "result")
_creating = threading.Lock()


class Question(ActionOutput):
    """A question among the stored steps. DB-GPT hands an agent its past as `ActionOutput`s only."""


def open_database(settings: Settings) -> DatabaseManager:
    """Return the host's database if it has one, else our file. DB-GPT's global is never set."""

    def own() -> DatabaseManager:
        url = URL.create("sqlite", database=str(settings.engine_db))
        engine_args = {"poolclass": NullPool, "connect_args": {"timeout": 60}}
        return DatabaseManager.build_from(url, engine_args)

    if not db.is_initialized:
        private_folder(settings.meta)
    database = db if db.is_initialized else shared(settings.engine_db, own)
    try:
        with _creating:
            db.metadata.create_all(
                database.engine, [db.metadata.tables[t] for t in ("gpts_messages", "gpts_plans")]
            )
    except DatabaseError as error:
        raise ConfigurationError(f"Cannot use {database.engine.url}: {error.orig}") from error
    return database


def delete_rows(session: Session, entity: Any, conversation_id: str) -> None:
    for row in _rows(session, entity, conversation_id):
        session.delete(row)
    session.flush()


def _rows(session: Session, entity: Any, conversation_id: str, *conditions: Any) -> list[Any]:
    """Return rows in the order of writing: `rounds` starts again with each question."""
    query = session.query(entity).filter(entity.conv_id == conversation_id, *conditions)
    # MySQL's `=` ignores case and trailing spaces.
    return [row for row in query.order_by(entity.id) if row.conv_id == conversation_id]


class MessageMemory(MetaDbGptsMessageMemory):
    """DB-GPT's own matches ids with `LIKE '%id%'`, and takes a blank id for every conversation."""

    def __init__(self, database: DatabaseManager, scrub: Scrubber) -> None:
        self.gpts_message = GptsMessagesDao(database)
        self._scrub = scrub

    def append(self, message: GptsMessage) -> None:
        clean = self._scrub({name: getattr(message, name) for name in _MESSAGE_TEXT})
        clean.update(app_code=message.app_code or "", app_name=message.app_name or "")  # NOT NULL
        super().append(replace(message, **clean))

    def get_by_conv_id(self, conv_id: str) -> list[GptsMessage]:
        return self._select(conv_id)

    def get_by_agent(self, conv_id: str, agent: str) -> list[GptsMessage]:
        return [m for m in self._select(conv_id) if agent in (m.sender, m.receiver)]

    def get_last_message(self, conv_id: str) -> GptsMessage | None:
        return next(reversed(self._select(conv_id)), None)

    def delete_by_conv_id(self, conv_id: str) -> None:
        with self.gpts_message.session() as session:
            delete_rows(session, GptsMessagesEntity, check_conversation_id(conv_id))

    def steps(self, conv_id: str, agent: str) -> list[ActionOutput]:
        """Return the agent's questions and what came of each of its steps, oldest first."""
        row = GptsMessagesEntity
        step = (row.sender == agent) & row.action_report.is_not(None)
        # The other messages to the agent are observations, which have later rounds.
        question = (row.receiver == agent) & row.action_report.is_(None) & (row.rounds == 0)
        return [
            ActionOutput(**json.loads(message.action_report))
            if message.action_report
            else Question(content=message.content)
            for message in self._select(conv_id, step | question)
        ]

    def _select(self, conv_id: str, *conditions: Any) -> list[GptsMessage]:
        with self.gpts_message.session(commit=False) as session:
            rows = _rows(session, GptsMessagesEntity, check_conversation_id(conv_id), *conditions)
            return [GptsMessage.from_dict(vars(row)) for row in rows]


class PlansMemory(MetaDbGptsPlansMemory):
    def __init__(self, database: DatabaseManager, scrub: Scrubber) -> None:
        self.gpts_plan = GptsPlansDao(database)
        self._scrub = scrub

    def batch_save(self, plans: list[GptsPlan]) -> None:
        super().batch_save(list(map(self._clean, plans)))

    def replace(self, conv_id: str, plans: list[GptsPlan]) -> None:
        """Swap the rows in one transaction, so that a crash leaves the old ones or the new."""
        with self.gpts_plan.session() as session:
            delete_rows(session, GptsPlansEntity, conv_id)
            session.add_all(GptsPlansEntity(**self._clean(plan).to_dict()) for plan in plans)

    def get_by_conv_id(self, conv_id: str) -> list[GptsPlan]:
        with self.gpts_plan.session(commit=False) as session:
            rows = _rows(session, GptsPlansEntity, conv_id)
            return [GptsPlan.from_dict(vars(row)) for row in rows]

    def complete_task(self, conv_id: str, task_num: int, result: str) -> None:
        super().complete_task(conv_id, task_num, self._scrub(result))

    def update_task(
        self,
        conv_id: str,
        task_num: int,
        state: str,
        retry_times: int,
        agent: Any = None,
        model: Any = None,
        result: Any = None,
    ) -> None:
        clean = self._scrub(result)
        super().update_task(conv_id, task_num, state, retry_times, agent, model, clean)

    def _clean(self, plan: GptsPlan) -> GptsPlan:
        return replace(plan, **self._scrub({name: getattr(plan, name) for name in _PLAN_TEXT}))


class ConversationMemory(GptsMemory):
    """The messages and plans of one conversation."""

    def __init__(
        self,
        conversation_id: str,
        messages: MessageMemory,
        plans: GptsPlansMemory | None,
        guard: Guard,
    ) -> None:
        super().__init__(plans, messages)
        self._conversation_id = conversation_id
        self._messages = messages
        self._guard = guard
        self._watched = False

    async def get_agent_history_memory(self, conv_id: str, agent_role: str) -> list[ActionOutput]:
        """Ignore `conv_id`: DB-GPT has cut it at its last `_<digits>` by now."""
        return await threaded(self._messages.steps)(self._conversation_id, agent_role)

    async def append_message(self, conv_id: str, message: GptsMessage) -> None:
        with self._guard("Storing a message"):
            await super().append_message(conv_id, message)

    def queue(self, conv_id: str) -> "Queue[Any] | None":
        self._watched = True
        channel: Queue[Any] | None = super().queue(conv_id)
        return channel

    async def push_message(self, conv_id: str, temp_msg: str | None = None) -> None:
        """Draw nothing until somebody listens: each token would queue the whole conversation."""
        if self._watched:
            await super().push_message(conv_id, temp_msg)

    async def complete(self, conv_id: str) -> None:
        if not self._watched:
            await super().push_message(conv_id)
        await super().complete(conv_id)
