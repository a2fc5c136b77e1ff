"""`memwell distribute`."""

import math
from contextlib import closing

import click

from integrations_common.engine_support import deadlines
from memwell.cli import progress
from memwell.cli.options import Target, backend_option, json_option
from memwell.cli.output import counted, print_json, say
from memwell.connect import database
from memwell.store import citus


@click.command("distribute")
@click.option(
    "--shards", type=click.IntRange(1, 64_000), help="Default: Citus's citus.shard_count, often 32."
)
@backend_option
@json_option
def command(shards: int | None, backend: str | None, as_json: bool) -> None:
    """Spread a Postgres store over the nodes of its Citus cluster. Writers wait meanwhile.

    It is all or nothing, and running it again changes nothing.
    """
    url = Target(None, None, backend).url
    if not url.lower().startswith(("postgres:", "postgresql:")):
        raise click.UsageError("--backend names the postgresql:// URL of a Citus coordinator.")
    with (
        closing(database(url)) as db,
        progress.bar("Distributing"),
        deadlines.WaitsEndAt(math.inf),  # copying a table takes as long as the table is large
        db.write() as tx,
    ):
        tables = citus.distribute(tx, shards)
        shards, nodes = citus.shard_count(tx), citus.node_count(tx)
    if as_json:
        print_json({"distributed": tables, "shards": shards, "nodes": nodes})
    else:
        state = "is now" if tables else "was already"
        say(f"{db.name} {state} in {counted(shards, 'shard')} on {counted(nodes, 'node')}.")
