"""The commands of `memwell-hook` that a person types."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import click

from integrations_common import MemwellError
from memwell.cli import main as memwell
from memwell.cli.output import remark, say
from memwell_coding_agents.hook.repository import namespace_of
from memwell_coding_agents.setup import settings_file
from memwell_coding_agents.setup.hosts import HOSTS

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
_host_argument = click.argument("host", type=click.Choice(list(HOSTS), case_sensitive=False))
_project_option = click.option(
    "--project", type=_FOLDER, help="Change this project's settings, and not the user's."
)


def run(arguments: list[str]) -> int:
    """Return the exit status, which is 1 where click's would be 2."""
    try:
        commands.main(arguments, "memwell-hook", standalone_mode=False)
    except click.ClickException as error:
        error.show()
    except (MemwellError, OSError, click.Abort) as error:
        remark(f"Error: {str(error) or 'Interrupted.'}")
    else:
        return 0
    return 1


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="memwell-coding-agents")
def commands() -> None:
    """Long-term memory for coding agents. With no argument, it reads one event on stdin."""


@commands.command()
@_host_argument
@_project_option
def install(host: str, project: Path | None) -> None:
    """Add the hook to a host's settings, and download the English model."""
    chosen = HOSTS[host]
    path = chosen.settings(project)
    changed = settings_file.install(path, chosen, _hook_command())
    say(f"{'Added the hook to' if changed else 'The hook is already in'} {path}.")
    try:
        memwell.main(["models", "--english"], "memwell", standalone_mode=False)
    except click.ClickException as error:
        remark(f"Recall is by keyword until `memwell models --english` succeeds. {error.message}")
    if chosen.next_step:
        say(chosen.next_step)


@commands.command()
@_host_argument
@_project_option
def uninstall(host: str, project: Path | None) -> None:
    """Take the hook out of a host's settings. The memories stay."""
    path = HOSTS[host].settings(project)
    changed = settings_file.uninstall(path)
    say(f"{'Removed the hook from' if changed else 'The hook is not in'} {path}.")


@commands.command()
@click.argument("folder", type=_FOLDER, default=".")
def namespace(folder: Path) -> None:
    """Print a folder's namespace, for `memwell`'s option --namespace."""
    say(namespace_of(folder))


def _hook_command() -> str:
    """Name the program in full, since a host's PATH may lack it. No release changes this text."""
    script = Path(sys.argv[0]).absolute()
    is_script = script.stem == "memwell-hook"
    words = [str(script)] if is_script else [sys.executable, "-P", "-m", "memwell_coding_agents"]
    # With `|| true`, not even a deleted environment blocks a prompt.
    return subprocess.list2cmdline(words) if os.name == "nt" else f"{shlex.join(words)} || true"
