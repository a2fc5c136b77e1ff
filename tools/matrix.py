"""The packages and their test cells, from tests-matrix/matrix.toml."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CORE = ("integrations-common", "memwell")
"""What every package is installed with."""


@dataclass(frozen=True)
class Package:
    name: str
    path: str
    pythons: list[str]
    framework: str | None = None
    oldest: str | None = None
    newest: str | None = None
    pinned_with: list[str] = field(default_factory=list)
    no_deps: bool = False
    extras: list[str] = field(default_factory=list)
    publish: bool = False

    @property
    def folder(self) -> Path:
        return ROOT / self.path

    @property
    def pyproject(self) -> dict[str, Any]:
        return tomllib.loads((self.folder / "pyproject.toml").read_text(encoding="utf-8"))

    @property
    def usual(self) -> "Cell":
        """The one cell that `uv run nox` runs."""
        return Cell(self, "newest", self.pythons[0])

    @property
    def cells(self) -> list["Cell"]:
        newest = [Cell(self, "newest", python) for python in self.pythons]
        if self.framework and self.oldest == self.newest:
            return newest
        return [Cell(self, "oldest", self.pythons[0]), *newest]


@dataclass(frozen=True)
class Cell:
    package: Package
    end: str
    """`oldest`, `newest`, or `latest` for whatever is out today."""
    python: str

    @property
    def name(self) -> str:
        return f"{self.package.name}-{self.end}-py{self.python}"

    @property
    def lowest_bounds(self) -> bool:
        return self.end == "oldest" and not self.package.framework

    @property
    def pins(self) -> list[str]:
        package = self.package
        version = {"oldest": package.oldest, "newest": package.newest}.get(self.end)
        names = [package.framework, *package.pinned_with] if package.framework else []
        return [f"{name}=={version}" if version else name for name in names]


def _load() -> dict[str, Package]:
    rows = tomllib.loads((ROOT / "tests-matrix/matrix.toml").read_text(encoding="utf-8"))
    return {
        name: Package(name, pinned_with=row.pop("with", []), **row) for name, row in rows.items()
    }


PACKAGES = _load()


def touched_by(paths: Iterable[str]) -> list[Package]:
    """Return the packages whose tests a change to these files can affect."""
    names: set[str] = set()
    for path in paths:
        owner = next((p for p in PACKAGES.values() if path.startswith(f"{p.path}/")), None)
        if owner is None and path.startswith(("docs/", "README")):
            names.update(CORE)  # their tests run the manual's examples
            if path == "docs/new-integration.md":
                names.add("memwell-agent-framework")  # the page quotes it
        elif owner is None or (owner.name in CORE and not path.startswith(f"{owner.path}/tests/")):
            names.update(PACKAGES)
        else:
            names.add(owner.name)
    return [package for name, package in PACKAGES.items() if name in names]


def table() -> str:
    rows = [
        f"| [`{p.name}`](../{p.path}) | {p.framework or '-'} | {p.oldest or '-'} "
        f"| {p.newest or '-'} | {', '.join(p.pythons)} |"
        for p in PACKAGES.values()
    ]
    head = ["| Package | Framework | Oldest | Newest | Python |", "|---|---|---|---|---|"]
    return "\n".join([*head, *rows])
