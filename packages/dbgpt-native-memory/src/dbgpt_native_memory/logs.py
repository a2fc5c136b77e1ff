"""What is logged about memory and prompts, and what is kept out of the log."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from dbgpt.util.tracer import Span, root_tracer

from dbgpt_native_memory.vectors import StepVectors

logger = logging.getLogger("dbgpt_native_memory")

_ours = ContextVar("dbgpt_native_memory_round", default=False)

# For each of DB-GPT's loggers, how its lines with a whole prompt or payload start.
_DROPPED_LINES = {
    "dbgpt.agent.util.llm.llm_client": ("Request:",),
    "dbgpt.agent.core.context.manager": ("[CTX-DEBUG]",),  # a warning that is meant for debugging
    "dbgpt.model.cluster.worker.default_worker": (
        "llm_adapter:",
        "full stream output:",
        "generate params:",
    ),
    **{
        f"dbgpt.model.proxy.llms.{provider}": ("Send request to",)
        for provider in ("chatgpt", "claude", "litellm")
    },
}
# What a span keeps of its metadata, besides its name and times.
_TRACED = frozenset({"conv_uid", "sender", "recipient", "model", "model_name", "check_pass"})


def memory_enabled(conversation_id: str, vectors: StepVectors | None) -> None:
    logger.info("[memory] native DB-GPT memory enabled")
    logger.info("[memory] conversation_id=%s", conversation_id)
    logger.info("[memory] gpts message memory=MetaDbGptsMessageMemory")
    logger.info("[memory] plans memory=MetaDbGptsPlansMemory")
    if vectors:
        logger.info("[memory] hybrid memory enabled")
        logger.info("[memory] long-term memory enabled")
        logger.info("[memory] vector store=%s", vectors.name)
        logger.info("[memory] vector persist_dir=%s", vectors.persist_dir)


def prompt_built(**facts: object) -> None:
    logger.info("[prompt] %s", " ".join(f"{name}={value}" for name, value in facts.items()))


@contextmanager
def without_prompts() -> Iterator[None]:
    """Keep prompts out of DB-GPT's log and trace file, for this task only."""
    _filter_spans()
    token = _ours.set(True)
    try:
        yield
    finally:
        _ours.reset(token)


def _keep(record: logging.LogRecord) -> bool:
    is_dropped = str(record.msg).lstrip().startswith(_DROPPED_LINES[record.name])
    return not (is_dropped and _ours.get())


def _filter_spans() -> None:
    """DB-GPT's tracer writes every prompt to a file, and has no setting that stops it."""
    tracer: Any = root_tracer._get_tracer()
    if tracer is None or "append_span" in vars(tracer):
        return
    append = tracer.append_span

    def append_span(span: Span) -> None:
        if _ours.get():
            span = span.copy()
            span.metadata = {k: v for k, v in (span.metadata or {}).items() if k in _TRACED}
        append(span)

    tracer.append_span = append_span


for _name in _DROPPED_LINES:
    logging.getLogger(_name).addFilter(_keep)
