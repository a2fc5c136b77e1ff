"""The manual's Python examples run, and print what their comments say."""

import re
import subprocess
import sys

import pytest

from tools.matrix import CORE, PACKAGES, ROOT

PAGES = [ROOT / "README.md", *(PACKAGES[name].folder / "README.md" for name in CORE)]
PAGES += [
    ROOT / "docs" / f"{name}.md" for name in ("api", "concepts", "privacy", "product", "scopes")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples(page, tmp_path):
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    code = "\n".join(blocks)
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    promised = re.findall(r"^# (.*)", code, re.M)
    assert promised
    assert [line for line in done.stdout.splitlines() if line in promised] == promised
