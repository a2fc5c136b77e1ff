"""Checks of the tree that no linter makes."""

import re

from tools.matrix import PACKAGES, ROOT, table

VERSIONS_PAGE = ROOT / "docs/versions.md"
_TABLE = re.compile(r"^\| Package \|.*?\n(?!\|)", re.MULTILINE | re.DOTALL)
_LINK = re.compile(r"\]\((?!\w+:|#)([^)#\s]+)")
_INSTALL = re.compile(
    r"(?:(?:pip[3x]?|uv tool) install|uv add|uvx|pipx run)((?: +[^\s`|#]+)+)|--with( +[^\s`|#]+)"
)
_FILES = ("README.md", "CHANGELOG.md", "LICENSE")


def versions_page() -> str:
    """Return the page of supported versions, with its table made afresh."""
    return _TABLE.sub(f"{table()}\n", VERSIONS_PAGE.read_text(encoding="utf-8"), count=1)


def installs_by_name(text: str) -> list[str]:
    """Return our packages that a command in `text` would look up in an index, as a stranger's."""
    arguments = " ".join(map("".join, _INSTALL.findall(text)))
    words = (word.strip("'\"") for word in arguments.split())
    names = (re.split(r"[\[=<>~]", word)[0] for word in words if "@" not in word)
    return [name for name in names if name in PACKAGES and not PACKAGES[name].publish]


def problems(tracked: list[str]) -> list[str]:
    found = []
    if versions_page() != VERSIONS_PAGE.read_text(encoding="utf-8"):
        found.append("docs/versions.md is stale. Run `uv run nox -s fix`.")
    folders = {path.rpartition("/")[0] for path in tracked if path.endswith("/pyproject.toml")}
    for folder in sorted(folders - {package.path for package in PACKAGES.values()}):
        found.append(f"{folder} is not in tests-matrix/matrix.toml.")
    for package in PACKAGES.values():
        found += [
            f"{package.path} has no {n}." for n in _FILES if not (package.folder / n).exists()
        ]
    for name in tracked:
        if name.endswith((".lock", "package-lock.json")):
            found.append(f"{name} records the address of an index, which may be a private one.")
        if name.endswith(".md"):
            page = ROOT / name
            text = page.read_text(encoding="utf-8")
            broken = (link for link in _LINK.findall(text) if not (page.parent / link).exists())
            found += [f"{name} links to {link}, which does not exist." for link in broken]
            found += [f"{name} installs {n} by name." for n in installs_by_name(text)]
    return found
