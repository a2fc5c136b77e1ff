"""`memwell models`."""

from pathlib import Path

import click

from memwell.cli import progress
from memwell.cli.options import json_option
from memwell.cli.output import print_json, say
from memwell.models import files
from memwell.models.download import download
from memwell.settings import Settings


@click.command("models")
@click.option(
    "--to",
    type=click.Path(file_okay=False, path_type=Path),
    help="Fill this folder instead, to use it as MEMWELL_MODEL_DIR on a machine with no network.",
)
@click.option("--english", is_flag=True, help="Leave out the multilingual model (476 MB).")
@json_option
def command(to: Path | None, english: bool, as_json: bool) -> None:
    """Download the built-in models now, to where memwell looks for them."""
    settings = Settings.from_environment()
    model_dir = to.expanduser().absolute() if to else settings.model_dir
    only_english = english or settings.multilingual == "off"
    found = []
    for source in (files.ENGLISH,) if only_english else (files.ENGLISH, files.MULTILINGUAL):
        folder = files.folder_of(source, model_dir, settings.model_cache)
        with progress.bar(f"Downloading {source.repository}", source.size) as show:
            download(source, folder, show)
        found.append({"model": source.repository, "folder": str(folder), "bytes": source.size})
        if not as_json:
            say(f"{source.repository} ({source.size / 1e6:.0f} MB) is in {folder}")
    if as_json:
        print_json(found)
