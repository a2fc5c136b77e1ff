"""What is logged about memory and prompts, and what is kept out of the log."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from dbgpt_native_memory.vectors import StepVectors

logger = logging.getLogger("dbgpt_native_memory")

_ours = ContextVar("dbgpt_native_memory_round", default=False)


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
    """Drop DB-GPT's line with the whole prompt, and a debugging warning, for this task only."""
    token = _ours.set(True)
    try:
        yield
    finally:
        _ours.reset(token)


def _keep(record: logging.LogRecord) -> bool:
    return not (_ours.get() and str(record.msg).startswith(("Request:", "[CTX-DEBUG]")))


logging.getLogger("dbgpt.agent.util.llm.llm_client").addFilter(_keep)
logging.getLogger("dbgpt.agent.core.context.manager").addFilter(_keep)
