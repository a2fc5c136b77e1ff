"""DB-GPT's own memory and ReAct prompt, working, in one call."""

from dbgpt_native_memory.agent import NativeReActAgent, NoAnswer
from dbgpt_native_memory.build import native_agent
from dbgpt_native_memory.erase import aerase_conversation, erase_conversation
from dbgpt_native_memory.facts import user_memory
from dbgpt_native_memory.results import QueryResult
from dbgpt_native_memory.todos import Todo

__all__ = [
    "NativeReActAgent",
    "NoAnswer",
    "QueryResult",
    "Todo",
    "aerase_conversation",
    "erase_conversation",
    "native_agent",
    "user_memory",
]
