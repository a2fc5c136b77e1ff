"""Where the benchmarks keep what is slow to make."""

from pathlib import Path

import click
import platformdirs

FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


def _made(context: click.Context, option: click.Parameter, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder


# Not the temporary folder, which is often in RAM, where a durable write costs nothing.
cache_option = click.option(
    "--cache",
    type=FOLDER,
    default=platformdirs.user_cache_path("memwell-benchmarks"),
    callback=_made,
    help="Where environments and large files are kept between runs, on the disk to measure.",
)
