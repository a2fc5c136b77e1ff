"""One memory API for any agent framework and any backend."""

from integrations_common.admin import Admin
from integrations_common.backends.registry import connect
from integrations_common.backends.synap.error import SynapIntegrationError
from integrations_common.backends.synap.listening import set_auto_listen
from integrations_common.contract.backend import Backend
from integrations_common.contract.errors import (
    BackendError,
    BackendUnavailable,
    ConfigurationError,
    DeadlineExceeded,
    InvalidInput,
    MemwellError,
    NotAuthorized,
    NotFound,
    QuotaExceeded,
    Refused,
    Unsupported,
)
from integrations_common.contract.types import (
    Compaction,
    Conversation,
    Entry,
    Fact,
    Hit,
    Persona,
    Scene,
    Turn,
    UserPage,
    UserSummary,
)
from integrations_common.memory import Memory

__all__ = [
    "Admin",
    "Backend",
    "BackendError",
    "BackendUnavailable",
    "Compaction",
    "ConfigurationError",
    "Conversation",
    "DeadlineExceeded",
    "Entry",
    "Fact",
    "Hit",
    "InvalidInput",
    "Memory",
    "MemwellError",
    "NotAuthorized",
    "NotFound",
    "Persona",
    "QuotaExceeded",
    "Refused",
    "Scene",
    "SynapIntegrationError",
    "Turn",
    "Unsupported",
    "UserPage",
    "UserSummary",
    "connect",
    "set_auto_listen",
]
