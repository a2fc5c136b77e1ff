"""What `memwell doctor` reports of an engine. It holds no memory text."""

from typing import Any

from integrations_common.errors import Deferred
from memwell.models.choice import Models
from memwell.store.database import Database
from memwell.store.schema import DISTIL, EMBED, REFINE, SUMMARISE, migrations

_COUNTS = {
    "users": "SELECT count(*) FROM users",
    "turns": "SELECT count(*) FROM entries WHERE kind = 'turn' AND text IS NOT NULL",
    "facts": "SELECT count(*) FROM "
    "(SELECT DISTINCT owner, fact FROM mentions WHERE ended_at IS NULL) AS held",
    **{
        f"waiting_{name}": f"SELECT count(*) FROM entries WHERE todo <> 0 AND todo & {bit} <> 0"
        for name, bit in (
            ("for_vectors", EMBED),
            ("for_facts", DISTIL),
            ("for_llm", REFINE | SUMMARISE),
        )
    },
}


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
            status |= {name: tx.execute(sql).fetchone()[0] for name, sql in _COUNTS.items()}
    return status | {"problems": problems}
