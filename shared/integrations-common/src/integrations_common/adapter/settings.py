"""An adapter's checked settings, and finding the user of each run."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypedDict, Unpack
from uuid import UUID

from integrations_common._input import validation
from integrations_common.adapter.chat import Chat, Id
from integrations_common.backends.registry import connect
from integrations_common.contract import limits
from integrations_common.contract.backend import Backend
from integrations_common.contract.defaults import CONTEXT_TOKENS
from integrations_common.contract.errors import ConfigurationError, InvalidInput
from integrations_common.contract.types import OnError, Turn
from integrations_common.memory import Memory, check_options

Who = Id | Callable[[Any], Id | None] | None
"""A fixed id, or a function that finds it in the run's context."""


class Options(TypedDict, total=False):
    """The settings that every adapter takes. All but `budget` and `metadata` are `Memory`'s."""

    user_id: Who
    tenant_id: Who
    namespace: Who
    shared: Iterable[Id] | Callable[[Any], Iterable[Id] | None]
    metadata: Mapping[str, Any] | Callable[[Any], Mapping[str, Any] | None] | None
    budget: int
    on_error: OnError
    facts_only: bool
    redact: bool
    recall_timeout: float
    outbox: Path | None


class Adapter:
    """Checked settings. It keeps nothing of any run, so one serves all users and threads.

    A run's user is the `user_id` attribute or key of its context. A fixed `user_id` serves the
    runs whose context has no such field, and a function replaces that look-up. So for `tenant_id`,
    where a field that is None counts as none. Where a framework has a second place that can name
    them, pass it as `also`.

    `namespace`, `shared` and `metadata` are each a fixed value, or a function of the run's context.
    They are never read from the context unasked, since a caller may control what it holds.

    Args:
        backend: A URL or a `Backend`, as for `Memory`.
        fix: The sentence that tells this framework's user how to name a run's user.

    Raises:
        ConfigurationError: A setting is wrong.
    """

    def __init__(
        self,
        backend: str | Backend | None = None,
        fix: str = "Pass user_id=...",
        /,
        **options: Unpack[Options],
    ) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise ConfigurationError(
                f"Unknown option {min(unknown)!r}. Known: {', '.join(Options.__annotations__)}."
            )
        self.backend = connect(backend)
        self.on_error = options.get("on_error", "fallback")
        self.budget = options.pop("budget", CONTEXT_TOKENS)
        if isinstance(self.budget, bool) or not isinstance(self.budget, int) or self.budget < 1:
            raise ConfigurationError(f"budget is a number of tokens; got {self.budget!r}.")
        self._fix = fix
        self._user = options.pop("user_id", None)
        self._tenant = options.pop("tenant_id", None)
        self._namespace = options.pop("namespace", None)
        shared = options.pop("shared", ())
        self._shared = shared if callable(shared) else _plain_list(shared)
        self._metadata = options.pop("metadata", None)
        self._options: dict[str, Any] = dict(options)
        self._check_fixed_settings()
        for name, who in (("user_id", self._user), ("tenant_id", self._tenant)):
            if who is not None and not callable(who):
                limits.check_id(name, _plain(who), ConfigurationError)
        if self._user is not None and not callable(self._user) and not callable(self._tenant):
            # The backend may serve some users only.
            Memory(
                _plain(self._user), self.backend, tenant_id=_plain(self._tenant), **self._options
            )

    @property
    def can_withhold(self) -> bool:
        """Whether to offer the model the withhold tool: some backends have no such call."""
        return self.backend.supports("withhold")

    def memory(self, context: object = None, also: object = None) -> Memory:
        """Return the memory of the run's user. A run without one raises, whatever `on_error` is."""
        user = _chosen("user_id", self._user, context, also)
        if user is None:
            raise ConfigurationError(
                f"This run has no user_id, so its memories would belong to nobody. {self._fix}"
            )
        tenant = _chosen("tenant_id", self._tenant, context, also)
        if tenant is None and not callable(self._tenant):
            tenant = _plain(self._tenant)  # or a field left at None would join two tenants' users
        return Memory(
            user,
            self.backend,
            tenant_id=tenant,
            namespace=_plain(_for_run(self._namespace, context)),
            shared=_plain_list(_for_run(self._shared, context)),
            **self._options,
        )

    def chat(
        self, context: object = None, conversation_id: Id | None = None, also: object = None
    ) -> Chat:
        """Return the run's user in one conversation, with the metadata for its turns."""
        metadata = _for_run(self._metadata, context)
        if callable(self._metadata):
            _check_metadata(metadata)
        return Chat(self.memory(context, also), conversation_id, self.budget, metadata)

    def _check_fixed_settings(self) -> None:
        # A function has no value yet, but the backend must be able to honour one.
        namespace = "any" if callable(self._namespace) else _plain(self._namespace)
        shared = ["any"] if callable(self._shared) else self._shared
        check_options(self.backend, namespace=namespace, shared=shared, **self._options)
        if not callable(self._metadata):
            _check_metadata(self._metadata)


def _for_run(setting: Any, context: object) -> Any:
    return setting(context) if callable(setting) else setting


def _check_metadata(metadata: Any) -> None:
    """Refuse it now. Later, each turn that carried it would be refused and lost."""
    try:
        validation.admit(Turn("user", "", metadata=metadata), redacting=False)
    except InvalidInput as error:
        raise ConfigurationError(f"The metadata option is wrong: {error}") from None


def _chosen(name: str, setting: Who, context: object, also: object) -> Any:
    if callable(setting):
        return _plain(setting(context))
    fields = [
        place.get(name, ...) if isinstance(place, Mapping) else getattr(place, name, ...)
        for place in (context, also)
    ]
    # A field that is there but None stays None: a guest must not become the fixed user.
    given = [value for value in fields if value is not ...] or [setting]
    return _plain(next((value for value in given if value is not None), None))


def _plain(value: object) -> Any:
    """Spell a database key as text. `Memory` refuses whatever else is no string."""
    return str(value) if isinstance(value, int | UUID) and not isinstance(value, bool) else value


def _plain_list(ids: Any) -> Any:
    if isinstance(ids, str) or not isinstance(ids, Iterable):
        return () if ids is None else ids  # `Memory` says what is wrong with anything else
    return [_plain(id) for id in ids]
