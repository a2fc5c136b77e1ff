"""The real command, which must exit with 0 in time and lose nothing, whatever happens."""

import json
import os
import re
import resource
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
from click.testing import CliRunner
from helpers import AGAIN, FIX, HOOK, PROBLEM, PROGRAMS, RULE, Session
from stand_ins.loopback import Loopback

from integrations_common import Memory
from memwell import incidents
from memwell.cli import main as memwell
from memwell.models.files import cached_folder

PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)


def hook(content, *arguments, **options):
    """Return the output. The timeout is the hosts' own."""
    with subprocess.Popen([HOOK, *arguments], start_new_session=True, **PIPES, **options) as run:
        output, errors = run.communicate(content, timeout=10)
    assert (run.returncode, errors) == (0, b"")
    with pytest.raises(ProcessLookupError):
        os.killpg(run.pid, 0)  # nothing that it started is left
    return output


def with_deadline(seconds, first=""):
    code = f"from memwell_coding_agents.hook import process as p; p.DEADLINE_SECONDS = {seconds}"
    return [sys.executable, "-c", f"{first}\n{code}; p.run_and_exit([])"]


def causes():
    return " ".join(incident.cause for incident in incidents.listed() if not incident.passed)


@pytest.fixture
def session(tmp_path):
    return Session(tmp_path)


def test_the_readme_runs(tmp_path, home, monkeypatch):
    readme = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
    monkeypatch.setenv("PATH", f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}")
    shell = "\n".join(re.findall(r"^memwell.*", readme, re.MULTILINE))
    [code] = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert f"user: {RULE}" in printed
    assert RULE in subprocess.check_output(["sh", "-ec", shell], cwd=tmp_path, text=True)
    assert str(HOOK) in (home / ".claude/settings.json").read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not JSON"),
        (b"\xff\xfe private words", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b'["private words"]', "not a JSON object"),
        (b'{"hook_event_name": "Stop", "last_assistant_message": ["private"]}', "no text under"),
        (None, "over 64 MB"),
    ],
    ids=["empty", "binary", "deep", "a list", "a wrong type", "huge"],
)
def test_bad_input_is_noted_and_blocks_nothing(content, cause):
    assert hook(b" " * (2**26 + 1) if content is None else content) == b""
    assert (cause in causes(), "private" in causes()) == (True, False)


def test_wrong_usage_and_closed_streams_block_nothing(session):
    assert hook(b"", "--event", "prompt") == b""
    assert "no argument" in causes()
    assert hook(b"", preexec_fn=lambda: os.close(0)) == b""
    session.say(RULE)
    with subprocess.Popen([HOOK], **PIPES) as run:
        run.stdout.close()
        run.stdin.write(Session(session.folder).event("UserPromptSubmit", prompt="Nobody reads."))
    assert run.returncode == 0
    assert "Nobody reads." in [entry.turn.text for entry in session.memory.export()]


def test_input_that_never_ends_is_given_up():
    with subprocess.Popen(with_deadline(1.0), **PIPES) as run:
        assert run.wait(10) == 0  # its stdin is still open
    assert "deadline" in causes()


def test_a_missing_store_is_made_and_odd_bytes_are_kept(session, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMWELL_HOME", str(tmp_path / "not/yet"))
    event = session.event("Stop", last_assistant_message="The caf? is \ud83d fixed.")
    assert hook(b"\xef\xbb\xbf" + event.replace(b"?", b"\xe9")) == b""
    assert session.memory.backend.pending(session.memory.scope) == 0
    assert session.said == ["The caf\ufffd is \ufffd fixed."]


def test_a_locked_store_still_answers_and_loses_nothing(session, private_home):
    session.say(PROBLEM, FIX)
    later = Session(session.folder)
    with closing(sqlite3.connect(private_home / "memory.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        output = json.loads(hook(later.event("UserPromptSubmit", prompt=AGAIN)))
    assert output["hookSpecificOutput"]["hookEventName"] == "UserPromptSubmit"
    assert "keepalive to 75" in output["hookSpecificOutput"]["additionalContext"]
    assert "locked" in causes()
    later.send("Stop", last_assistant_message="Done.")
    assert later.said == [AGAIN, "Done."]


def test_a_store_that_does_not_open_in_time_loses_nothing(session, private_home):
    with closing(sqlite3.connect(private_home / "memory.db")) as other:
        other.execute("BEGIN EXCLUSIVE")  # even opening the file waits
        assert hook(session.event("UserPromptSubmit", prompt=f"{RULE} Use sk-{'Zx9' * 16}")) == b""
    assert "deadline" in causes()
    session.send("Stop")
    [said] = session.said
    assert (said.startswith(RULE), "Zx9" in said) == (True, False)
    assert RULE in Session(session.folder).start()


def test_doctor_shows_a_full_disk_until_the_hook_works_again(session):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    event = session.event("Stop", last_assistant_message="Done.")
    assert hook(event, preexec_fn=fill) == b""
    report = CliRunner().invoke(memwell, ["doctor"])
    assert (report.exit_code, "Problem: memwell-hook, after a reply" in report.output) == (1, True)
    hook(event)
    report = CliRunner().invoke(memwell, ["doctor"])
    assert (report.exit_code, "working since: memwell-hook" in report.output) == (0, True)


def test_with_no_model_recall_is_by_keyword_and_no_prompt_downloads(session, tmp_path):
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    session.say(PROBLEM, FIX)
    with Loopback(Hub) as hub:
        bare = {"MEMWELL_MODEL_DIR": "", "MEMWELL_MULTILINGUAL": "auto", "HF_HUB_OFFLINE": "0"}
        bare |= {"MEMWELL_MODEL_CACHE": str(tmp_path / "empty"), "HF_ENDPOINT": hub.base_url}
        later = Session(session.folder)
        given = hook(later.event("UserPromptSubmit", prompt=AGAIN), env=os.environ | bare)
        assert (b"keepalive" in given, asked, "by keyword" in causes()) == (True, [], True)

        english = cached_folder(tmp_path / "empty")
        english.parent.mkdir(parents=True)
        english.symlink_to(os.environ["MEMWELL_MODEL_DIR"])
        for text in ("Bitte ändere die Farbe der Fußzeile, sie ist viel zu dunkel für mich.",) * 3:
            later.send("UserPromptSubmit", prompt=text)
        hook(later.event("Stop", last_assistant_message="Erledigt."), env=os.environ | bare)
    assert (asked, "multilingual model is not ready" in causes()) == ([], True)


KILLED_IN_MID_WRITE = """
import os
from memwell.store import entries
def insert_and_die(*given, insert=entries.insert):
    insert(*given)  # in the transaction, which is not committed yet
    os.kill(os.getpid(), 9)
entries.insert = insert_and_die
"""


# The quick run shares its machine with other tests, so it must not depend on the time that it gets.
@pytest.mark.parametrize(
    ("rounds", "command"),
    [(1, with_deadline(60)), pytest.param(25, [HOOK], marks=pytest.mark.slow)],
    ids=["quick", "long"],
)
@pytest.mark.timeout(900)
def test_eight_hosts_at_once_lose_nothing_though_some_are_killed(tmp_path, rounds, command):
    def host(number):
        session, acknowledged = Session(tmp_path / str(number % 2)), []
        for count in range(rounds):
            text = f"Host {number} renamed module {count}."
            name, field = [("UserPromptSubmit", "prompt"), ("Stop", "last_assistant_message")][
                (number + count) % 2
            ]
            doomed = (number + count) % 3 == 0
            done = subprocess.run(
                with_deadline(60, KILLED_IN_MID_WRITE) if doomed else command,
                input=session.event(name, **{field: text}),
                capture_output=True,
            )
            assert done.returncode in ((0, -9) if doomed else (0,))
            acknowledged += [text] * (done.returncode == 0)
        return acknowledged

    with ThreadPoolExecutor(8) as pool:
        acknowledged = [text for texts in pool.map(host, range(8)) for text in texts]
    killed = 8 * rounds - len(acknowledged)
    print(f"{killed} of {8 * rounds} were killed while writing")
    Session(tmp_path).send("Stop")
    memory = Memory("default")
    stored = [entry.turn.text for entry in memory.export()]
    assert set(acknowledged) <= set(stored), incidents.listed()
    assert (len(stored), killed >= rounds) == (len(set(stored)), True)
    status = memory.backend.status()
    assert (status["integrity"], status["problems"]) == ("ok", [])
    assert memory.backend.pending(memory.scope) == 0
