"""Turning a memwell server's error replies back into the exceptions that its engine raised."""

from integrations_common._runtime.http import JsonService, Reply
from integrations_common.contract import errors

_ERRORS: dict[str, type[errors.BackendError]] = {
    error.__name__: error
    for error in (
        errors.Deferred,
        errors.DeadlineExceeded,
        errors.Refused,
        errors.QuotaExceeded,
        errors.Erased,
    )
}


class Service(JsonService):
    def error(self, reply: Reply, message: str) -> Exception:
        kind = str(reply.body.get("type")) if isinstance(reply.body, dict) else ""
        if kind == "InvalidInput":
            return errors.InvalidInput(self.detail(reply))
        if kind == "NotFound":
            return errors.NotFound(self.detail(reply))
        if kind == "Unsupported":
            return errors.Unsupported(self.detail(reply))
        if kind in _ERRORS:
            return _ERRORS[kind](message, status=reply.status)
        return super().error(reply, message)
