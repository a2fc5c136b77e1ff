"""What only a real process shows: start-up, pipes, signals, terminals and the demo."""

import contextlib
import json
import os
import signal
import subprocess
import sys

import pytest

from integrations_common import Memory, Turn

MEMWELL = [sys.executable, "-m", "memwell"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")


def run(*arguments, **env):
    done = subprocess.run(
        [*MEMWELL, *arguments], capture_output=True, text=True, env=os.environ | env
    )
    assert done.returncode == 0, done.stderr
    return done


def test_help_loads_no_command_and_no_heavy_library():
    imported = run("--help", PYTHONPROFILEIMPORTTIME="1").stderr
    assert "memwell.cli" in imported
    assert not [name for name in ("numpy", "pydantic", "rich", "httpx") if name in imported]


def test_the_demo_recalls_in_a_new_process_and_leaves_nothing_behind(tmp_path, private_home):
    own = {"MEMWELL_URL": f"sqlite:///{tmp_path}/own.db", "MEMWELL_LLM_URL": "http://127.0.0.1:1"}
    shown = run("demo", TMPDIR=str(tmp_path), **own).stdout
    assert "walnuts" in shown.partition("2. A new process")[2]
    assert not [*tmp_path.iterdir(), *private_home.iterdir()]


def test_the_demo_shows_what_it_claims():
    result = json.loads(run("demo", "--json").stdout)
    *found, off_topic = (" ".join(h["text"] for h in each["hits"]) for each in result["answers"])
    for text, word in zip(found, ["Ghent", "walnuts", "latch", "June"], strict=True):
        assert word in text
    assert off_topic == ""
    assert "Ghent" in str(result["facts"]) and "Porto" not in str(result["facts"])


@pytest.mark.parametrize("command", ["history", "export"])
def test_a_closed_pipe_ends_quietly(command):
    Memory("default", on_error="raise").record([Turn("tool", "line\n" * 40_000)])
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*MEMWELL, command], **pipes) as process:
        assert process.stdout.read(1)
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_console_without_the_letters_gets_escapes():
    Memory("default", on_error="raise").record([Turn("user", "陶艺")])
    assert r"\u9676" in run("history", PYTHONIOENCODING="cp1252").stdout


@posix
def test_a_terminal_gets_progress_and_ctrl_c_loses_nothing(cli, tmp_path):
    turns = [{"role": "user", "content": f"Note {n} on tides. " * 20} for n in range(2000)]
    (tmp_path / "long.json").write_text(json.dumps(turns))
    ours, theirs = os.openpty()
    with subprocess.Popen(
        [*MEMWELL, "import", "long.json"],
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
        # A runner in the background hands Ctrl-C down as ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(theirs)
        shown = b""
        while b"Indexing" not in shown:
            shown += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(OSError):  # how Linux says that the other end has closed
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    assert process.returncode == 130
    assert b"Interrupted" in shown and b"Traceback" not in shown
    assert cli.json("conversations")[0]["turns"] == 2000
