"""The error that code written for Synap's own integrations catches. It needs no SDK."""

from collections.abc import Mapping
from typing import Any

from integrations_common.contract.errors import MemwellError


class SynapIntegrationError(MemwellError, RuntimeError):
    """`operation` failed, on whichever backend. The backend's own error is its `__cause__`."""

    def __init__(
        self, operation: str, message: str, context: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(operation, message)
        self.operation = operation
        self.context = dict(context or {})

    def __str__(self) -> str:
        return ": ".join(self.args)
