"""Rebuild memwell's fitted files, and the NOTICE that credits their sources, from manifest.toml."""

import argparse
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

TRAINING = Path(__file__).resolve().parent
NOTICE = TRAINING.parent / "NOTICE"
MANIFEST = tomllib.loads((TRAINING / "manifest.toml").read_text(encoding="utf-8"))

_OPENING = """memwell

The small models in this package were fitted on parts of the data below, and on text that was
written for the purpose. The package holds none of that data. Its authors do not endorse memwell.
"""


def notice() -> str:
    parts = [_OPENING]
    for source in MANIFEST["sources"].values():
        licence = ", ".join(source[key] for key in ("licence", "licence_at") if key in source)
        parts.append(f"{source['title']}\n  {_address(source)}\n  {licence}\n")
    parts.append("The source of Python's standard library\n  PSF-2.0\n")
    parts.append("They start from, or read the output of, these models.\n")
    for model in MANIFEST["models"]:
        parts.append(f"https://huggingface.co/{model['repository']}\n  {model['licence']}\n")
    return "\n".join(parts)


def _address(source: dict) -> str:
    return f"https://github.com/{source['repository']}"


def run(step: dict, folder: Path) -> None:
    """The script sees only the sources listed for it, so that nothing else can get into a fit."""
    with tempfile.TemporaryDirectory() as shown:
        for name in _sources(step):
            Path(shown, name).symlink_to(folder.resolve() / name, target_is_directory=True)
        script = [sys.executable, TRAINING / step["script"]]
        subprocess.run([*script, shown] if step["data"] else script, check=True)


def _sources(step: dict) -> dict[str, dict]:
    group = step["script"].partition("/")[0]
    listed = MANIFEST["sources"].items()
    return {name: source for name, source in listed if step["data"] and group in source["fits"]}


def missing(steps: list[dict], folder: Path) -> list[str]:
    """Say which files the steps need and the folder lacks, and where they are published."""
    needed = {name: source for step in steps for name, source in _sources(step).items()}
    return [
        f"{folder / name} lacks {', '.join(absent)}.\n"
        f"  {source['part']}: {_address(source)}, commit {source['commit']}."
        for name, source in needed.items()
        if (absent := [each for each in source["files"] if not any((folder / name).glob(each))])
    ]


def main() -> None:
    groups = sorted({step["script"].partition("/")[0] for step in MANIFEST["steps"]})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a folder for each source")
    parser.add_argument("--only", choices=groups, default="", help="run one folder's scripts")
    arguments = parser.parse_args()
    steps = [step for step in MANIFEST["steps"] if step["script"].startswith(arguments.only)]
    if problems := missing(steps, arguments.folder):
        sys.exit("\n".join(problems))
    NOTICE.write_text(notice(), encoding="utf-8")
    for step in steps:
        print(f"{step['script']} writes {', '.join(step['writes'])}", flush=True)
        run(step, arguments.folder)


if __name__ == "__main__":
    main()
