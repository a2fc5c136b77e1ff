"""All that one agent keeps for its conversation, and how it is opened."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from dbgpt.agent import AgentContext, AgentMemory
from dbgpt.core import Embeddings

from dbgpt_native_memory import logs
from dbgpt_native_memory.conversation import claim, folder_of
from dbgpt_native_memory.facts import UserFacts
from dbgpt_native_memory.journal import Journal
from dbgpt_native_memory.rows import ConversationMemory, MessageMemory, PlansMemory, open_database
from dbgpt_native_memory.scrub import Scrubber
from dbgpt_native_memory.settings import Settings, private_folder
from dbgpt_native_memory.tiers import Hybrid
from dbgpt_native_memory.todos import TodoList
from dbgpt_native_memory.vectors import BuiltInEmbeddings, StepVectors
from integrations_common.adapter import OnError, guard, report


@dataclass(repr=False)
class Workspace:
    settings: Settings
    folder: Path
    scrub: Scrubber
    memory: AgentMemory
    journal: Journal
    todos: TodoList
    facts: UserFacts | None

    @classmethod
    def open(
        cls,
        settings: Settings,
        context: AgentContext,
        user: UserFacts | None,
        embeddings: Embeddings | None,
        on_error: OnError,
    ) -> "Workspace":
        """Blocks: it opens files and, the first time, may download the model."""
        name, native = context.conv_id, settings.native_memory
        folder = folder_of(settings, name)
        private_folder(settings.snapshots)
        claim(folder, user.scope if user else None)
        scrub, database = Scrubber(), open_database(settings)
        plans = PlansMemory(database, scrub) if native else None
        guarded = guard if on_error == "fallback" else lambda _: nullcontext()
        rows = ConversationMemory(name, MessageMemory(database, scrub), plans, guarded)
        rows.init(name, context.enable_vis_message)
        return cls(
            settings,
            folder,
            scrub,
            AgentMemory(_tiers(settings, name, embeddings) if native else None, gpts_memory=rows),
            Journal(folder),
            TodoList(name, plans, scrub),
            user if native else None,
        )


def _tiers(settings: Settings, name: str, embeddings: Embeddings | None) -> Hybrid | None:
    """Return None, which gives DB-GPT's default short-term memory, if vectors cannot be had."""
    try:
        model = embeddings or BuiltInEmbeddings(settings.models)
        vectors = StepVectors(settings.vectors, model, name)
        memory = Hybrid.on(vectors)
    except Exception as error:  # noqa: BLE001 - the caller's embedder can raise anything
        logs.memory_enabled(name, None)
        logs.logger.warning(
            "Native DB-GPT LongTermMemory disabled: embedding model not configured."
        )
        report("The embeddings or the vector store did not start", error)
        return None
    logs.memory_enabled(name, vectors)
    return memory
