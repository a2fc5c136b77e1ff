"""Running the example and the JavaScript tests, each in a process of its own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1]
REAL_FRAMEWORK = os.environ.get("OPEN_MULTI_AGENT")
"""The folder of a built `@open-multi-agent/core`, to test against in place of the stand-in."""
FRAMEWORK = Path(REAL_FRAMEWORK or PACKAGE / "tests/js/framework").resolve()


def tdam_url(base_url, key=""):
    return base_url.replace("http://", f"tdam+http://billing-team:{key}@")


def output_of(*command, cwd=None, **settings):
    done = subprocess.run(
        command, cwd=cwd, env={**os.environ, **settings}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_the_second_run_builds_on_the_first(url):
    example = (sys.executable, PACKAGE / "examples/two_runs.py")
    assert "We chose Postgres" in output_of(*example, "first", MEMWELL_URL=url)
    second = output_of(*example, "second", MEMWELL_URL=url)
    assert second.count("We chose Postgres") == 1
    assert "agent (analyst): We chose Postgres" in second
    assert "pg_basebackup" in second


def need_node():
    if not shutil.which("node") and not os.environ.get("CI"):
        pytest.skip("Node is not on the PATH")


def node_test(name, url="", token=""):
    need_node()
    module = output_of(sys.executable, "-m", "tdam_team_memory").strip()
    command = ("node", "--test", "--test-reporter=tap", PACKAGE / f"tests/js/{name}.test.mjs")
    main = FRAMEWORK / json.loads((FRAMEWORK / "package.json").read_text())["main"]
    settings = {"TDAM_GATEWAY_URL": url, "TDAI_GATEWAY_API_KEY": token}
    report = output_of(*command, MODULE=module, FRAMEWORK=main.as_uri(), **settings)
    assert "# pass 0" not in report
