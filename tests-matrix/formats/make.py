"""Write the samples of the current format version: `uv run make.py`, with Postgres installed.

Until a version is released, delete its folder and run this again whenever its tables change. Never
run it again for one that was released.
"""

import json
import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from postgres_cluster import Cluster  # noqa: E402
from stand_ins.openai import OpenAIStandIn  # noqa: E402

from integrations_common import Memory, Turn  # noqa: E402
from integrations_common._policy.shared_state import close_all  # noqa: E402
from integrations_common.contract.types import Scope  # noqa: E402
from memwell.background.llm import questions  # noqa: E402
from memwell.store import tokens  # noqa: E402
from memwell.store.migrations import migrations  # noqa: E402

TURNS = [
    Turn("system", "You are a concierge.", "t0", at="2025-01-10T09:00"),
    Turn("user", "I live in Porto.", "t1", "Sam", "2025-01-10T09:01", {"app": "web"}),
    Turn("assistant", "Porto is lovely in spring.", "t2", at="2025-01-10T09:02"),
    Turn("tool", "Tide tables for Oban: high water 06:12.", "t3", at="2025-01-10T09:03"),
    Turn("user", "Hello! My ferret is called Zquilbert. Any tips?", "t4", at="2025-02-01"),
    Turn("user", "我每周六去苏州学陶艺", "t5", at="2025-02-02"),
    Turn("user", "I moved to Ghent.", "t6", "Sam", "2025-05-02"),
    Turn("user", "Always answer in metric units.", "t7", at="2025-05-03"),
    Turn("user", "Always answer in metric units.", "t8", at="2025-05-04"),
    Turn("user", "Strike this from the record.", "t9", at="2025-05-05"),
]


def title_scenes(messages):
    scenes = json.loads(messages[1]["content"])
    if "titles" not in messages[0]["content"]:
        takes_back = messages[0]["content"].startswith(questions.TAKES_BACK)
        return json.dumps({"facts": [], "answer": takes_back})  # enough to pass the trial
    titles = [{"number": scene["number"], "title": scene["said"][0][:-1]} for scene in scenes]
    return json.dumps({"titles": titles})


def fill(url):
    """Store every kind of record, and return what a reader must find."""
    with OpenAIStandIn(title_scenes) as llm:
        os.environ.update(MEMWELL_LLM_URL=llm.url, MEMWELL_LLM_MODEL="stand-in")
        alice = Memory("alice", url, on_error="raise")
        alice.record(TURNS, "c1")
        alice.remember("My bike is teal.", at=TURNS[-1].at)
        alice.remember("The cache is the bottleneck.", "profiler", at=TURNS[-1].at)
        alice.flush()
        alice.forget(next(fact.id for fact in alice.facts() if "ferret" in fact.text))
        alice.forget("t9")
        alice.record([Turn("user", "Thanks!", "t10", at="2025-05-06")], "c2")
        alice.flush()
        del os.environ["MEMWELL_LLM_URL"], os.environ["MEMWELL_LLM_MODEL"]
    careful = Memory("alice", url, tenant_id="acme", facts_only=True)
    careful.record([Turn("user", "I am allergic to walnuts. Plan a meal.", "t1", at="2025-06-01")])
    careful.flush()
    tokens.create(alice.backend.db, Scope("alice"), "sample")
    billing = Memory("alice", url, tenant_id="acme", namespace="billing")
    billing.record([Turn("user", "I pay by cheque.", "t1", at="2025-06-01")])
    billing.remember("My plan is Gold.", at=TURNS[-1].at, expires_at="2999-01-01")
    billing.flush()
    billing.pin(billing.facts()[0].id)
    billing.flush()
    Memory("dave", url).erase()
    expected = {
        "alice": [asdict(entry) for entry in alice.export()],
        "acme": [asdict(entry) for entry in careful.export()],
    }
    close_all()
    # With no model, work stays undone: a turn with no vectors, and one that waits in the outbox.
    os.environ["MEMWELL_MODEL_DIR"] = tempfile.gettempdir()
    Memory("bob", url).record([Turn("user", "I keep bees.", "t1", at="2025-06-02")])
    Memory("carol", url, facts_only=True).record([Turn("user", "I play the oboe.", "t1")])
    close_all()
    del os.environ["MEMWELL_MODEL_DIR"]
    return json.dumps(expected, default=str, ensure_ascii=False, indent=1) + "\n"


def main():
    folder = HERE / f"v{len(migrations(''))}"
    folder.mkdir()
    (folder / "sqlite.json").write_text(fill(f"sqlite:///{folder}/memory.db"), encoding="utf-8")
    for path in list(folder.glob("memory.db*")):
        with closing(sqlite3.connect(path)) as connection:
            if path.name.endswith("outbox"):  # it names the file by its whole path
                connection.execute("UPDATE queue SET service = 'sqlite:///memory.db'")
                connection.commit()
            connection.execute("VACUUM")
    with Cluster() as cluster, tempfile.TemporaryDirectory() as home:
        os.environ["MEMWELL_HOME"] = home
        url = cluster.new_database()
        (folder / "postgres.json").write_text(fill(url), encoding="utf-8")
        dump = cluster.tool("pg_dump", "--no-owner", "--inserts", url)
    # The comments and psql's own commands differ with each pg_dump, and restore nothing.
    lines = [line for line in dump.splitlines() if line and not line.startswith(("--", "\\"))]
    (folder / "postgres.sql").write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
