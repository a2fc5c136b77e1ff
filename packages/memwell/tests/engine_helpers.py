import itertools
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from postgres_fixtures import is_given

from integrations_common import Memory, Turn

_numbers = itertools.count()


def open_memory(url, user_id="u1", **options):
    # A busy test machine must not turn a recall into a timeout.
    return Memory(user_id, url, **{"on_error": "raise", "recall_timeout": 60, **options})


def say(memory, *texts, role="user", conversation_id="c1", at=None, flush=True, **more):
    """Record turns with new ids, each an hour after the last, and return them."""
    turns = []
    for text, number in zip(texts, _numbers, strict=False):
        when = at or datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=number)
        turns.append(Turn(role, text, f"t{number}", **{"speaker": role, "at": when, **more}))
    memory.record(turns, conversation_id)
    if flush:
        memory.flush()
    return turns


def texts(items):
    return [item.text for item in items]


def everything(memory, query):
    """All that any read gives."""
    reads = [memory.recall(query), memory.context(query), memory.persona(), memory.scenes()]
    reads += [memory.facts(include_superseded=True), list(memory.export())]
    for conversation in memory.conversations():
        reads += [memory.history(conversation.id), memory.compaction(conversation.id)]
    return repr(reads)


def python(code, *arguments):
    """Return the command that runs `code` with the public names imported and `url` set."""
    opening = "import os, sys\nfrom integrations_common import *\nurl = sys.argv[1]\n"
    return [sys.executable, "-c", opening + textwrap.dedent(code), *map(str, arguments)]


def run(code, *arguments, **options):
    done = subprocess.run(python(code, *arguments), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


@contextmanager
def stuck(url, request):
    """Hold SQLite's write lock as another program would, or freeze Postgres."""
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"), timeout=60)) as other:
            other.execute("BEGIN IMMEDIATE")
            yield
    elif is_given(url):
        pytest.skip("Only a cluster that the tests started can be frozen.")
    else:
        with request.getfixturevalue("postgres").frozen():
            yield


@contextmanager
def locked(path, how="BEGIN IMMEDIATE"):
    """Have another process lock a SQLite file."""
    code = (
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1], timeout=60); "
        "db.executescript(sys.argv[2]); print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, path, how], **pipes) as other:
        assert other.stdout.readline()
        yield


def bytes_in(folder):
    """Read by another process: closing a file here would drop this one's SQLite locks on it."""
    files = [path for path in folder.iterdir() if path.is_file()]
    return subprocess.run(["cat", *files], capture_output=True).stdout.lower()
