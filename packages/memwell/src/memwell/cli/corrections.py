"""The commands for one fact. `memwell facts --ids` shows the ids that they take."""

from collections.abc import Callable

import click

from integrations_common import Fact, Memory
from memwell.cli import progress
from memwell.cli.facts import described
from memwell.cli.options import Target, json_option, namespace_options
from memwell.cli.output import print_json, say


def _show(fact: Fact, lead: str, as_json: bool) -> None:
    if as_json:
        print_json(fact)
    else:
        say(lead + described(fact))


def _for_one_fact(
    name: str, call: Callable[[Memory, str], Fact], lead: str, help: str
) -> click.Command:
    @click.command(name, help=help)
    @click.argument("id")
    @namespace_options
    @json_option
    def command(id: str, target: Target, as_json: bool) -> None:
        memory = target.open()
        _show(call(memory, id), lead, as_json)
        if call is not Memory.get:
            progress.finish(memory)

    return command


get = _for_one_fact("get", Memory.get, "", "Show a fact, whether or not it holds.")
pin = _for_one_fact("pin", Memory.pin, "Pinned: ", "Keep a fact in the persona.")
unpin = _for_one_fact("unpin", Memory.unpin, "Unpinned: ", "Keep a fact out of the persona.")
reinstate = _for_one_fact(
    "reinstate", Memory.reinstate, "Holds again: ", "Make an ended or withheld fact hold again."
)


@click.command("update")
@click.argument("id")
@click.argument("text", nargs=-1, required=True)
@namespace_options
@json_option
def update(id: str, text: tuple[str, ...], target: Target, as_json: bool) -> None:
    """Reword a fact as TEXT. Only history and export keep the old words."""
    memory = target.open()
    _show(memory.update(id, " ".join(text)), "Reworded: ", as_json)
    progress.finish(memory)


@click.command("withhold")
@click.argument("id")
@namespace_options
@json_option
def withhold(id: str, target: Target, as_json: bool) -> None:
    """Keep a fact or a hit from agents, and delete nothing. `reinstate` undoes it."""
    memory = target.open()
    memory.withhold(id)
    if as_json:
        print_json({"withheld": id})
    else:
        say(f"Withheld {id}.")
    progress.finish(memory)
