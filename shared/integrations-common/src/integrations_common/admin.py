"""`Admin`: the calls that cover many users of one backend."""

from collections.abc import Iterator
from pathlib import Path

from integrations_common._outbox.queue import backlogs
from integrations_common._policy.shared_state import BackendState
from integrations_common._runtime import faults
from integrations_common._runtime.twins import threaded
from integrations_common.backends.registry import connect
from integrations_common.contract import limits
from integrations_common.contract.backend import Backend
from integrations_common.contract.errors import InvalidInput
from integrations_common.contract.filters import When, moment
from integrations_common.contract.types import UserPage, UserSummary

_PAGE, _LARGEST_PAGE = 100, 1000


class Admin:
    """An operator's view of a backend. On a memwell server it needs a service token.

    Each call has an awaitable twin with an `a` in front. A failure always raises.

    Args:
        backend: A URL or a `Backend`, with the same default as for `Memory`.
        outbox: The file where this machine's writes wait, if your `Memory` objects name one.
    """

    def __init__(self, backend: str | Backend | None = None, *, outbox: Path | None = None) -> None:
        self.backend = connect(backend)
        self.outbox = Path(outbox).absolute() if outbox else self.backend.outbox_file()

    def users(self, tenant_id: str | None = None) -> Iterator[UserSummary]:
        """Yield one tenant's users or, with none given, all users. It reads a page at a time."""

        def from_page(page: UserPage) -> Iterator[UserSummary]:
            yield from page.users
            while page.next:
                page = self.user_page(tenant_id, after=page.next)
                yield from page.users

        return from_page(self.user_page(tenant_id))

    def user_page(
        self,
        tenant_id: str | None = None,
        *,
        user_id: str | None = None,
        after: str | None = None,
        limit: int = _PAGE,
    ) -> UserPage:
        """Return one page of `users`. Pass its `next` as `after` to get the following page.

        The order is fixed but has no meaning. `user_id` finds that user in every tenant.
        """
        for name, id in (("tenant_id", tenant_id), ("user_id", user_id), ("after", after)):
            if id is not None:
                limits.check_id(name, id)
        if not 0 < limits.check_count("limit", limit) <= _LARGEST_PAGE:
            raise InvalidInput(f"A page holds 1 to {_LARGEST_PAGE:,} users; got {limit}.")
        return self.backend.users(tenant_id, user_id, after, limit)

    def erase_tenant(self, tenant_id: str) -> int:
        """Erase each of the tenant's users as `Memory.erase` does, and return their number."""
        limits.check_id("tenant_id", tenant_id)
        if self.backend.supports("erase_tenant"):
            self._purge_outbox(tenant_id)
        return self.backend.erase_tenant(tenant_id)

    def expire(self, before: When, tenant_id: str | None = None) -> int:
        """Delete the turns and notes dated earlier than `before`, and return their number.

        All that came of them goes too, except pinned facts. With no `tenant_id`, it covers all.
        """
        if tenant_id is not None:
            limits.check_id("tenant_id", tenant_id)
        return self.backend.expire(moment("before", before), tenant_id)

    def _purge_outbox(self, tenant_id: str) -> None:
        """The backend would refuse these turns later. This takes their text off this disk now."""
        with faults.guard(f"Deleting the tenant's turns from {self.outbox}"):
            queued = {each.scope for each in backlogs(self.outbox)}
            if scopes := [scope for scope in queued if scope.tenant_id == tenant_id]:
                sender = BackendState.of(self.backend).sender(self.outbox)
                for scope in scopes:
                    sender.purge(scope)
                sender.scrub()

    def __repr__(self) -> str:
        return f"Admin({self.backend.name})"

    auser_page = threaded(user_page)
    aerase_tenant = threaded(erase_tenant)
    aexpire = threaded(expire)

    async def ausers(self, tenant_id: str | None = None) -> list[UserSummary]:
        return await threaded(lambda: list(self.users(tenant_id)))()
