"""Building the packages, and installing each into a new environment as its README says."""

import json
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from tools.matrix import PACKAGES, ROOT, Package


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}\n{done.stderr}"
    return done


def clone_into(folder):
    """Make a repository of the work tree as it stands, so that a change is tested uncommitted."""
    names = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in names.stdout.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ("-c", "user.name=Tests", "-c", "user.email=tests@example.invalid")
    call("git", "init", cwd=folder)
    call("git", "add", ".", cwd=folder)
    call("git", *author, "commit", "--no-gpg-sign", "--no-verify", "-m", "Copy", cwd=folder)
    return folder


def build(source, folder, *options):
    """Return the wheel. Unless `--wheel` is given, uv makes an sdist and builds that."""
    call("uv", "build", "--no-sources", *options, "--out-dir", folder, source, cwd=source)
    (wheel,) = folder.glob("*.whl")
    return wheel


def readme(package):
    return (package.folder / "README.md").read_text(encoding="utf-8")


def first_block(package, language):
    return re.search(rf"^```{language}\n(.*?)^```", readme(package), re.M | re.S)[1]


def requirements(package, installer):
    """Return the arguments of the README's command for `installer`, or of its only command."""
    commands = re.findall(r"(uv )?pip install (.*)", first_block(package, "sh"))
    by_installer = {"uv" if uv else "pip": arguments for uv, arguments in commands}
    return shlex.split(by_installer.get(installer, by_installer["uv"]))


@dataclass(frozen=True)
class Environment:
    package: Package
    folder: Path

    @property
    def python(self):
        return self.folder / "bin/python"

    @property
    def origins(self):
        """Map each distribution to the URL that it came from, or to None if an index gave it."""
        found = distributions(path=list(map(str, self.folder.glob("lib/*/site-packages"))))
        records = {each.name: each.read_text("direct_url.json") for each in found}
        return {
            re.sub(r"[-_.]+", "-", name).lower(): record and json.loads(record)["url"]
            for name, record in records.items()
        }


def install(package, installer, source, folder, clone, wheels):
    """Run the README's command, with each of its paths as a `wheel`, a `git` URL or a `path`."""
    environment = Environment(package, folder)
    seed = ["--seed"] if installer == "pip" else []
    call("uv", "venv", *seed, "--python", package.pythons[0], folder, cwd=folder)
    with_uv = ("uv", "pip", "install", "--no-compile", "--python", environment.python)
    with_pip = (environment.python, "-m", "pip", "install", "--no-compile")
    if package.no_deps:  # the framework is the user's to install, and is there first
        call(*with_uv, *package.pyproject["dependency-groups"]["test"], cwd=folder)
        call(*with_uv, "--no-deps", *package.usual.pins, cwd=folder)

    names = {f"./{each.path}": name for name, each in PACKAGES.items()}
    # A wheel knows no sibling's path, so it is installed as with pip: all of ours are named.
    words = requirements(package, "pip" if source == "wheel" else installer)
    forms = {
        "wheel": lambda path: wheels[names[path]],
        "git": lambda path: f"git+{clone.as_uri()}#subdirectory={path.removeprefix('./')}",
        "path": lambda path: path,
    }
    arguments = [forms[source](word) if word in names else word for word in words]
    command = with_uv if installer == "uv" else with_pip
    call(*command, *arguments, cwd=clone if source == "path" else folder)
    return environment
