"""Erasing users and tenants, and refusing the writes that were made before that."""

from integrations_common.contract.moments import Moment, check_made_after
from integrations_common.contract.types import Scope
from memwell.store import erasure, erasure_times, users
from memwell.store.database import Database, Transaction
from memwell.store.users import User, owner_of, tenant_key


def erase(db: Database, scope: Scope) -> None:
    """Delete the user's rows. Their text leaves the file's bytes at the next `scrub`."""

    def step(tx: Transaction) -> bool:
        # Even a user with nothing stored is locked and noted: their turns may be on their way.
        user = users.lock_or_create(tx, scope, "", 1)
        db.owe_scrub(tx)
        if not (more := erasure.erase_some(tx, user)):
            erasure_times.note(tx, user.owner)
        return more

    db.in_steps(step)


def close_tenant(db: Database, tenant_id: str) -> None:
    """Refuse all earlier writes for the tenant, also of users whom the store has not yet seen."""
    with db.write() as tx:
        erasure_times.lock_tenant(tx, tenant_key(tenant_id), erasing=True)
        erasure_times.note(tx, tenant_key(tenant_id))


def lock_for_write(tx: Transaction, scope: Scope, model: str, numbers: int, made: Moment) -> User:
    """Like `users.lock_or_create`, for a write that was made at `made`.

    Raises:
        Erased: The user was erased since. Leaving the transaction by it undoes the creation.
    """
    user = users.lock_or_create(tx, scope, model, numbers)
    if user.erased:
        write = made.age()
        for key, seconds in erasure_times.ages(tx, user.erased).items():
            if seconds >= 0:
                check_made_after(write, seconds)
            else:  # noted by a clock that was ahead: that time is still to come, and means nothing
                erasure_times.discard(tx, key)
                users.copy_erasure_times(tx, scope)
    return user


def last_erasure(db: Database, scope: Scope) -> tuple[str, float] | None:
    """Return an id for the user's last erasure, and how many seconds ago it was."""
    with db.read() as tx:
        times = erasure_times.read(tx, owner_of(scope), tenant_key(scope.tenant_id))
        past = [age for age in erasure_times.ages(tx, times).values() if age >= 0] if times else []
    return (erasure_times.id_of(times), min(past)) if times and past else None
