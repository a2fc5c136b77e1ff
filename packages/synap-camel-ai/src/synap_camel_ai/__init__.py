"""Long-term memory for CAMEL's `ChatAgent`, on your own disk or on Synap."""

from integrations_common import SynapIntegrationError, set_auto_listen
from synap_camel_ai.agent import SynapChatAgent
from synap_camel_ai.construction import watch_construction
from synap_camel_ai.memory import SynapAgentMemory
from synap_camel_ai.short_term import synap_st_system_message
from synap_camel_ai.tools import create_synap_tools

watch_construction()

__all__ = [
    "SynapAgentMemory",
    "SynapChatAgent",
    "SynapIntegrationError",
    "create_synap_tools",
    "set_auto_listen",
    "synap_st_system_message",
]
