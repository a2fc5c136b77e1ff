"""`memwell import`."""

from collections.abc import Iterator
from dataclasses import replace

import click
from click.core import ParameterSource

from integrations_common import Entry, Memory, Turn
from integrations_common.contract.limits import check_id
from memwell.cli import progress
from memwell.cli.options import Target, json_option, target_options
from memwell.cli.output import counted, print_json, remark, say
from memwell.importers.backup import Backup
from memwell.importers.chat import Chat
from memwell.importers.document import BadFile
from memwell.importers.identity import Plan
from memwell.importers.reading import read

# Each batch is one commit or one request: small enough to let other writers in.
_BATCH_TURNS, _BATCH_CHARACTERS = 200, 1_000_000


@click.command("import")
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(dir_okay=False, exists=True, allow_dash=True)
)
@click.option(
    "--conversation", "-c", metavar="ID", help="Where turns go that name no conversation."
)
@click.option(
    "--no-wait", is_flag=True, help="Return once stored, and leave the indexing for later."
)
@target_options
@json_option
def command(
    files: tuple[str, ...], conversation: str | None, no_wait: bool, target: Target, as_json: bool
) -> None:
    """Read chats, or an export, from FILES (- is standard input).

    It reads OpenAI-style messages as JSON or JSON Lines, ChatGPT's and Claude's
    conversations.json, and what `memwell export` wrote. Importing again adds only what is new.
    """
    if conversation is not None:
        check_id("--conversation", conversation)
    try:
        with progress.bar("Reading"):
            contents = [_read(name) for name in files]
            backups = [each for each in contents if isinstance(each, Backup)]
            chats = [chat for each in contents if isinstance(each, list) for chat in each]
            target = _owner(target, backups)
            memory = target.open(create=True)
            plan = Plan(memory, [replace(chat, id=chat.id or conversation) for chat in chats])
    except BadFile as error:
        raise BadFile(f"{error} Nothing was imported.") from None
    entries = [entry for backup in backups for entry in backup.entries]
    found = len(entries) + sum(map(len, plan.conversations.values()))
    added = _store(memory, entries, plan)
    waiting = memory.backend.pending(memory.scope) if no_wait else progress.finish(memory)
    names = {entry.conversation_id for entry in entries} - {None} | plan.conversations.keys()
    if as_json:
        counts = {"read": found, "added": added, "conversations": len(names), "waiting": waiting}
        print_json({"user_id": memory.scope.user_id, **counts})
        return
    say(
        f"Read {counted(found, 'turn')} in {counted(len(names), 'conversation')} for "
        f"{target.who}: {added:,} new, {found - added:,} already there."
    )
    if waiting:
        remark(f"Still to index: {counted(waiting, 'turn')}. `memwell flush` finishes that.")


def _read(name: str) -> Backup | list[Chat]:
    with click.open_file(name, "rb") as file:
        return read("standard input" if name == "-" else name, file.read())


def _owner(target: Target, backups: list[Backup]) -> Target:
    """An export goes back to its own user, unless an option names another."""
    scopes = {backup.scope for backup in backups}
    if not scopes or _typed("user"):
        return target
    if len(scopes) > 1:
        raise BadFile("The exports are of different users. Import them one at a time.")
    (scope,) = scopes
    own = replace(target, user=scope.user_id, tenant=scope.tenant_id)
    # A variable that was set for other work must not mix two people's memories.
    for name, given, its in (
        ("user", target.user, own.user),
        ("tenant", target.tenant, own.tenant),
    ):
        if given not in (None, its) and not _typed(name):
            raise BadFile(
                f"The export is of {own.who}, but MEMWELL_{name.upper()} is {given!r}. Unset it, "
                f"or pass --{name}."
            )
    return replace(own, tenant=target.tenant or own.tenant)


def _typed(option: str) -> bool:
    return click.get_current_context().get_parameter_source(option) == ParameterSource.COMMANDLINE


def _store(memory: Memory, entries: list[Entry], plan: Plan) -> int:
    """Return how many turns were new."""
    batches = list(_batches(plan))
    total = len(entries) + sum(len(batch) for _, batch in batches)
    with progress.bar("Storing", total) as show:

        def shown() -> Iterator[Entry]:
            for done, entry in enumerate(entries):
                show(done)
                yield entry

        added, done = memory.restore(shown()), len(entries)
        for name, batch in batches:
            added += memory.record(batch, name)
            show(done := done + len(batch))
    return added


def _batches(plan: Plan) -> Iterator[tuple[str, list[Turn]]]:
    chats = plan.missing()
    # Apps list the newest conversation first, but facts are best learned in the order of events.
    if all(turns[0].at for _, turns in chats):
        chats.sort(key=lambda chat: str(chat[1][0].at))
    for name, turns in chats:
        batch: list[Turn] = []
        size = 0
        for turn in turns:
            if batch and (len(batch) == _BATCH_TURNS or size + len(turn.text) > _BATCH_CHARACTERS):
                yield name, batch
                batch, size = [], 0
            batch.append(turn)
            size += len(turn.text)
        yield name, batch
