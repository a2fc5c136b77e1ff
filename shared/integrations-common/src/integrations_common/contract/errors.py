"""What can go wrong. A message names the cause and the remedy, and holds no memory or secret."""


class MemwellError(Exception):
    """The base of every error that these packages raise."""


class ConfigurationError(MemwellError, ValueError):
    """The set-up is wrong: a user id, a URL, a setting or a file."""


class InvalidInput(MemwellError, ValueError):
    """A call's arguments were refused, and nothing was stored."""


class NotFound(InvalidInput, LookupError):
    """The id names nothing in this memory."""


class Unsupported(MemwellError):
    """This backend cannot do that."""


class BackendError(MemwellError):
    """The backend failed. `status` is the HTTP status, if there was one."""

    def __init__(self, message: str, *, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Refused(BackendError):
    """The backend said no, and would say no again."""


class QuotaExceeded(Refused):
    """The account's plan is used up."""


class Erased(Refused):
    """The user was erased after this write was made."""


class MaybeErased(Refused):
    """Like `Erased`, but judged by a clock that may be wrong.

    The turns are set aside, not dropped.
    """


class BackendUnavailable(BackendError):
    """The backend did not do it this time. Safe to retry, after `retry_after` seconds if given."""

    def __init__(
        self, message: str, *, status: int | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(message, status=status)
        self.retry_after = retry_after


class NotAuthorized(BackendUnavailable):
    """The credential was refused. Queued writes wait for a good one."""


class Deferred(BackendUnavailable):
    """The work needs a model that is not there yet. It stays queued."""


class DeadlineExceeded(BackendUnavailable, TimeoutError):
    """The time allowed ran out."""
