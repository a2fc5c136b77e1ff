"""Checking that a tag, a package's version and its changelog agree."""

import re

from tools.matrix import CORE, PACKAGES, Package


def check(tag: str) -> tuple[Package, str]:
    """Return the package that `PACKAGE-vX.Y.Z` releases, and that version's notes.

    Raises:
        ValueError: They do not agree, or it would be published before what it needs.
    """
    parts = re.fullmatch(r"(.+)-v(\d+\.\d+\.\d+)", tag)
    if not parts or parts[1] not in PACKAGES:
        raise ValueError(f"{tag!r} is not PACKAGE-vX.Y.Z for one of: {', '.join(PACKAGES)}.")
    package, version = PACKAGES[parts[1]], parts[2]
    declared = package.pyproject["project"]["version"]
    if declared != version:
        raise ValueError(f"The tag says {version}, but {package.path} is version {declared}.")
    text = notes((package.folder / "CHANGELOG.md").read_text(encoding="utf-8"), version)
    needed = {re.split(r"[^\w-]", each)[0] for each in package.pyproject["project"]["dependencies"]}
    if unowned := " and ".join(f"`{n}`" for n in CORE if n in needed and not PACKAGES[n].publish):
        if package.publish:
            raise ValueError(f"Publish {unowned} first, or users could get a stranger's code.")
        text += (
            f"\n\nInstall this in one command with {unowned} from this repository's releases. "
            "Alone, it would fetch whatever has such a name on PyPI."
        )
    return package, text


def notes(changelog: str, version: str) -> str:
    newest = re.search(r"^## (\S+)[^\n]*\n(.*?)(?=^## |\Z)", changelog, re.MULTILINE | re.DOTALL)
    if not newest or newest[1] != version or not newest[2].strip():
        raise ValueError(f"The changelog must open with a section `## {version}` that has notes.")
    return newest[2].strip()
