"""The `memwell` command. A subcommand's module is imported only when it is used."""

import importlib
import io
import keyword
import sys
from typing import Any

import click

from integrations_common.contract.errors import MemwellError
from memwell.cli.output import printable

# The summaries stand here so that `--help` imports no command.
_SECTIONS = {
    "Try it": {"demo": "Record a chat in one process and recall from it in another."},
    "Read": {
        "recall": "Show the memories that bear on a query.",
        "context": "Print the block that an agent's prompt would get.",
        "facts": "List the facts that hold now.",
        "get": "Show one fact, whether or not it holds.",
        "persona": "Show the short standing profile.",
        "scenes": "List the topics that facts and turns fall into.",
        "conversations": "List the conversations.",
        "history": "Show a conversation's turns in order.",
    },
    "Change": {
        "remember": "Store a fact.",
        "update": "Reword a fact.",
        "pin": "Keep a fact in the persona.",
        "unpin": "Keep a fact out of the persona.",
        "withhold": "Keep a fact from agents, and delete nothing.",
        "reinstate": "Make an ended or withheld fact hold again.",
    },
    "Delete": {
        "forget": "Delete facts or turns, and all that came of them.",
        "forget-conversation": "Delete a conversation, and all that came of it.",
        "erase": "Delete all that is kept for a user.",
        "erase-tenant": "Delete all that is kept for a tenant's users.",
        "expire": "Delete every user's old turns.",
    },
    "Move": {
        "import": "Read chats, mem0's memories or an export from files.",
        "export": "Write all of a user's memory as JSON Lines.",
        "move": "Copy a whole SQLite store to Postgres.",
    },
    "Run": {
        "users": "List the users.",
        "flush": "Finish background work and deliver queued writes.",
        "doctor": "Check the store, the model and the outbox.",
        "reembed": "Make vectors anew, after a change of embedder.",
        "models": "Download the built-in models beforehand.",
        "vacuum": "Shrink a SQLite file by the space of what was deleted.",
        "distribute": "Spread a Postgres store over a Citus cluster.",
        "serve": "Serve memory over HTTP.",
        "token": "Manage the server's access tokens.",
        "mcp": "Serve one user's memory to an MCP client.",
    },
}
# These share a module. Any other is the `command` of the module that has its name.
_SHARED_MODULES = {
    **dict.fromkeys(("get", "update", "pin", "unpin", "withhold", "reinstate"), "corrections"),
    **dict.fromkeys(("users", "expire", "erase-tenant"), "administration"),
}
_INTERRUPTED = 130


class _Commands(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        # On Windows, click would replace `$NAME`, `%NAME%`, `~` and `*` in a text to remember.
        return super().main(*args, **{"windows_expand_args": False, **options})

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in _SECTIONS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        name = f"{cmd_name}_" if keyword.iskeyword(cmd_name) else cmd_name.replace("-", "_")
        module = importlib.import_module(f"{__name__}.{_SHARED_MODULES.get(cmd_name, name)}")
        command: click.Command = getattr(module, name if cmd_name in _SHARED_MODULES else "command")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for title, section in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), text) for name, text in section.items()])

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # a console may lack some of users' letters
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click ends quietly on it
            raise
        except (MemwellError, OSError) as error:
            raise click.ClickException(printable(str(error))) from error
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(_INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="memwell")
def main() -> None:
    """Long-term memory for agents, on your own disk."""
