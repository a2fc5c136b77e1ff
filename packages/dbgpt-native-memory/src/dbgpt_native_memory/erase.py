"""Deleting a conversation."""

import shutil
from pathlib import Path

from dbgpt.storage.metadata import db
from dbgpt_serve.agent.db import GptsMessagesEntity, GptsPlansEntity

from dbgpt_native_memory.conversation import TODOS_SUFFIX, check_conversation_id, folder_of
from dbgpt_native_memory.rows import delete_rows, open_database
from dbgpt_native_memory.settings import DEFAULT_PREFIX, Folder, Settings
from dbgpt_native_memory.vectors import erase_vectors
from integrations_common.adapter import drop_queued, threaded


def erase_conversation(
    conversation_id: str, *, env_prefix: str = DEFAULT_PREFIX, data_root: Folder | None = None
) -> None:
    """Delete a conversation's vectors, messages, plans, todos, query results and snapshots.

    A failure raises, and the call can be repeated. The user's facts stay: see `user_memory`.
    """
    settings, name = Settings.load(env_prefix, data_root), check_conversation_id(conversation_id)
    database = open_database(settings)
    with database.session() as session:
        delete_rows(session, GptsMessagesEntity, name)
        delete_rows(session, GptsPlansEntity, name)
        delete_rows(session, GptsPlansEntity, name + TODOS_SUFFIX)
    if (folder := folder_of(settings, name)).exists():
        shutil.rmtree(folder)
    erase_vectors(settings.vectors, name)
    # A message waits, whole, in an outbox until a backend with the model has found its facts.
    for outbox in (f"{settings.facts_db}-outbox", f"{settings.sieve_db}-outbox"):
        drop_queued(Path(outbox), name)
    drop_queued(settings.service_outbox, name)
    if database is not db:  # deleted text stays in a SQLite file until it is rewritten
        with database.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM")


aerase_conversation = threaded(erase_conversation)
