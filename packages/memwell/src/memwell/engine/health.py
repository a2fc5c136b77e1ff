"""What `memwell doctor` reports of an engine. It holds no memory text."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from integrations_common.contract.errors import BackendError, DeadlineExceeded, Deferred
from integrations_common.engine_support import describe, seconds_until
from memwell.background.rereading import needs_model
from memwell.background.scheduler import Scheduler
from memwell.models.choice import Models
from memwell.settings import Endpoint
from memwell.store import entries, users
from memwell.store.database import Database, Transaction
from memwell.store.migrations import migrations
from memwell.store.schema import REREAD
from memwell.store.totals import totals, users_by_model

_SECONDS_A_USER, _SECONDS_IN_ALL = 5.0, 20.0


def report(
    db: Database, models: Models, llm: Endpoint | None, scheduler: Scheduler
) -> dict[str, Any]:
    damage = db.problems()
    problems = [f"Integrity: {problem}" for problem in damage]
    try:
        models.loader.require()
        model = "ready"
    except Deferred as error:
        model = "missing"
        problems.append(str(error))
    status: dict[str, Any] = {
        "location": db.name,
        "format_version": len(migrations("")),
        "integrity": "damaged" if damage else "ok",
        "model": model,
        "model_folder": str(models.loader.folder),
        "embedder": models.name,
    }
    if remote := models.remote:
        problems += _failure("embedder", lambda: remote.embed_all(["Hello"]))
    if llm:
        status["llm"] = llm.model
        problems += _failure("LLM", lambda: _ask(llm))
    if not damage:
        with db.read() as tx:
            problems += _other_models(users_by_model(tx), models.name)
            status |= _multilingual(tx, models, problems)
        if not problems:  # each of those would explain a queue that does not move
            problems += _stuck_queues(db, scheduler)
        with db.read() as tx:
            status |= totals(tx)
    return status | {"problems": problems}


def _multilingual(tx: Transaction, models: Models, problems: list[str]) -> dict[str, str]:
    """Describe the multilingual model. Its absence is a problem only if some user needs it."""
    if not (loader := models.multilingual):
        return {"multilingual_model": "off"}
    state = "ready" if loader.on_disk else "not needed"
    owners = map(users.owner_of, users.with_work(tx, REREAD))
    if any(needs_model(tx, owner) for owner in owners) and not loader.from_disk():
        state = "missing"
        problems.append(
            "The multilingual model is not ready, so text that is not English is recalled by "
            f"keyword. `memwell models` downloads it. The cause: {loader.problem}"
        )
    return {"multilingual_model": state, "multilingual_folder": str(loader.folder)}


def _failure(what: str, attempt: Callable[[], object]) -> list[str]:
    try:
        attempt()
    except BackendError as error:
        return [f"The {what} failed a trial request. {describe(error)}"]
    return []


def _ask(endpoint: Endpoint) -> None:
    from memwell.background.llm.client import Llm  # only with an LLM are these needed
    from memwell.background.llm.trial import harm_done

    if harm := harm_done(Llm(endpoint)):
        raise BackendError(f"It {harm}, so it is too weak to check facts, and will change none.")


def _other_models(counts: dict[str, int], ours: str) -> Iterator[str]:
    for model, count in counts.items():
        if model != ours:
            yield (
                f"The vectors of {count:,} user(s) were made by {model}, and the embedder here is "
                f"{ours}, so they are found only by keyword. Set MEMWELL_EMBEDDER_* as in the "
                "application or, to change their embedder, run `memwell reembed`."
            )


def _stuck_queues(db: Database, scheduler: Scheduler) -> Iterator[str]:
    """Give the waiting work a try, since a count alone cannot tell stuck from busy."""

    def waiting(owner: str) -> list[int]:
        with db.read() as tx:
            bits = [1 << place for place in range(scheduler.bits.bit_length())]
            ours = [bit for bit in bits if bit & scheduler.bits]
            return [entries.count_to_do(tx, owner, bit, 2**62, 2**62) for bit in ours]

    with db.read() as tx:
        scopes = users.with_work(tx, scheduler.bits)
    end = time.monotonic() + _SECONDS_IN_ALL
    for scope in scopes:
        if seconds_until(end) < _SECONDS_A_USER:
            return
        owner, cause = users.owner_of(scope), "It is put off each time; the log says why."
        before = waiting(owner)
        try:
            scheduler.flush(owner, time.monotonic() + _SECONDS_A_USER)
        except DeadlineExceeded:  # it is slow, or behind other users' work
            continue
        except BackendError as error:
            cause = describe(error)
        if any(before) and waiting(owner) == before:
            tenant = f" of tenant {scope.tenant_id!r}" if scope.tenant_id else ""
            yield f"The background work of user {scope.user_id!r}{tenant} is stuck. {cause}"
