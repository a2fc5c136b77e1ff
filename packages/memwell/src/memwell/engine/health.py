"""What `memwell doctor` reports of an engine. It holds no memory text."""

from typing import Any

from integrations_common.contract.errors import Deferred
from memwell.models.choice import Models
from memwell.store.database import Database
from memwell.store.migrations import migrations
from memwell.store.totals import totals


def report(db: Database, models: Models) -> dict[str, Any]:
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
    if not damage:
        with db.read() as tx:
            status |= totals(tx)
    return status | {"problems": problems}
