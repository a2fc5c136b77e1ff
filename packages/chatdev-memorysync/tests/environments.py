"""Clean environments, and ChatDev laid out as in a checkout."""

import os
import re
import shutil
import sys
import sysconfig
import tempfile
from importlib.metadata import distribution
from pathlib import Path

from workflows import call

_PACKAGE = Path(__file__).parents[1]
_ROOT = _PACKAGE.parents[1]
PROJECTS = [_PACKAGE, _ROOT / "packages/memwell", _ROOT / "shared/integrations-common"]
VENDOR = "chatdev-memorysync==1.1.0"
"""MemorySync's own adapter, which holds our name on PyPI."""


def install_as_the_readme_says(checkout, **variables):
    command = re.search(r"(?m)^uv add .*", (_PACKAGE / "README.md").read_text())[0]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    variables |= {"CLONE": str(_ROOT), "PATH": path, "UV_PYTHON": sys._base_executable}
    inherited = {k: v for k, v in os.environ.items() if k != "UV_PROJECT_ENVIRONMENT"}
    call("sh", "-c", command, cwd=checkout, env=inherited | variables)


def _top_level(name):
    return {file.parts[0] for file in distribution(name).files} - {"..", "__pycache__"}


def unpack_chatdev(folder):
    """Copy the ChatDev wheel's packages to a folder that was never installed."""
    for name in _top_level("chatdev"):
        if not name.endswith(".dist-info"):
            shutil.copytree(distribution("chatdev").locate_file(name), folder / name)
    return folder


class Environments:
    """Each borrows this one's third-party libraries, and has no ChatDev and no code of ours."""

    def __init__(self, folder):
        self._folder = folder
        self._libraries = folder / "libraries"
        self._libraries.mkdir()
        names = ("chatdev", "chatdev-memorysync", "memwell", "integrations-common")
        left_out = set().union(*map(_top_level, names))
        for entry in Path(sysconfig.get_path("purelib")).iterdir():
            if entry.name not in left_out:
                (self._libraries / entry.name).symlink_to(entry)

    def wheels(self):
        wheels = self._folder / "wheels"
        for project in PROJECTS:
            call(sys.executable, "-m", "hatchling", "build", "-t=wheel", "-d", wheels, cwd=project)
        return list(wheels.glob("*.whl"))

    def make(self, *requirements):
        """Return the Python of a new environment."""
        folder = tempfile.mkdtemp(dir=self._folder)
        call(sys.executable, "-m", "venv", "--without-pip", folder)
        paths = sysconfig.get_paths("venv", vars={"base": folder})
        python = Path(paths["scripts"], "python")
        if requirements:
            install = ("uv", "pip", "install", "--no-deps", "--no-sources", "--compile-bytecode")
            call(sys.executable, "-m", *install, "--python", python, *requirements)
        Path(paths["purelib"], "_libraries.pth").write_text(str(self._libraries))
        return python
