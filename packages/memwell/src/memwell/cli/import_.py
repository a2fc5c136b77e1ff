"""`memwell import`."""

import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import chain

import click
from click.core import ParameterSource

from integrations_common import Entry, Turn
from integrations_common.contract.limits import check_id
from memwell.cli import progress
from memwell.cli.options import Target, json_option, target_options
from memwell.cli.output import counted, print_json, remark, say
from memwell.importers.backup import Backup
from memwell.importers.document import BadFile
from memwell.importers.identity import Plan
from memwell.importers.mem0 import DEFAULT_TOP_K
from memwell.importers.reading import Contents
from memwell.importers.sources import expanded

# Each batch is one commit or one request: small enough to let other writers in.
_BATCH_TURNS, _BATCH_CHARACTERS = 200, 1_000_000
_SCRATCH_IN_RAM = 8 * 2**20
_CAUSES_SHOWN = 5


@dataclass(slots=True)
class _Counts:
    user_id: str
    read: int
    added: int
    conversations: int = 0
    waiting: int = 0


def _paths(_: click.Context, __: click.Parameter, names: tuple[str, ...]) -> list[str]:
    if missing := [name for name in names if not expanded(name)]:
        raise click.BadParameter(f"{missing[0]!r} does not exist.")
    return [path for name in names for path in expanded(name)]


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(allow_dash=True), callback=_paths)
@click.option(
    "--conversation", "-c", metavar="ID", help="Where turns go that name no conversation."
)
@click.option(
    "--no-wait", is_flag=True, help="Return once stored, and leave the indexing for later."
)
@target_options
@json_option
def command(
    files: list[str], conversation: str | None, no_wait: bool, target: Target, as_json: bool
) -> None:
    """Read chats, memories or an export from FILES (- is standard input).

    It reads OpenAI-style messages as JSON or JSON Lines, ChatGPT's and Claude's exports (the zip,
    its folder or a conversations.json), a dump of mem0's get_all, and memwell's own exports.
    Importing again adds only what is new.
    """
    if conversation is not None:
        check_id("--conversation", conversation)
    with tempfile.SpooledTemporaryFile(_SCRATCH_IN_RAM) as scratch:
        contents = Contents(scratch)
        try:
            with progress.bar("Reading"):
                for name in files:
                    contents.read(name)
            if contents.memories:
                results = _store_memories(contents, target)
            else:
                results = [_store_turns(contents, target, conversation)]
        except BadFile as error:
            raise BadFile(f"{error} Nothing was imported.") from None
    for owner, counts in results:
        memory = owner.open()
        waiting = memory.backend.pending(memory.scope) if no_wait else progress.finish(memory)
        counts.waiting = waiting
    _report(results, contents, as_json)


def _store_turns(contents: Contents, target: Target, unnamed: str | None) -> tuple[Target, _Counts]:
    target = _owner(target, contents.backups)
    memory = target.open(create=True)
    plan = Plan(memory, [replace(chat, id=chat.id or unnamed) for chat in contents.chats])
    entries = [entry for backup in contents.backups for entry in backup.entries]
    found = len(entries) + sum(map(len, plan.conversations.values())) + contents.app_chats.turns
    with progress.bar("Storing", found) as show:
        added, done = memory.restore(entries), len(entries)
        for name, turns in chain(contents.app_chats.missing(memory), plan.missing()):
            for batch in _batches(turns):
                added += memory.record(batch, name)
                show(done := done + len(batch))
    names = {entry.conversation_id for entry in entries} - {None}
    names |= plan.conversations.keys() | contents.app_chats.names
    return target, _Counts(target.user_id, found, added, len(names))


def _store_memories(contents: Contents, target: Target) -> list[tuple[Target, _Counts]]:
    if contents.backups or contents.chats or contents.app_chats.turns:
        raise BadFile("A dump of mem0 names its own users. Import it apart from other files.")
    results = []
    by_user = _by_user(contents.memories, target.user if _typed("user") else None)
    with progress.bar("Storing", len(by_user)) as show:
        for user, notes in by_user.items():
            owner = replace(target, user=user)
            notes.sort(key=lambda note: str(note.turn.at))
            added = owner.open(create=True).restore(notes)
            results.append((owner, _Counts(user, len(notes), added)))
            show(len(results))
    return results


def _by_user(memories: dict[str | None, list[Entry]], named: str | None) -> dict[str, list[Entry]]:
    """`--user` takes the memories that name no user or, if all name the same one, all of them."""
    owned = {user: notes for user, notes in memories.items() if user is not None}
    if ownerless := memories.get(None):
        if named is None:
            raise BadFile(
                f"{len(ownerless):,} of the memories have no `user_id`. Say whose they are with "
                "--user; the others still go to their own users."
            )
        return owned | {named: owned.get(named, []) + ownerless}
    if named is not None and len(owned) > 1:
        raise BadFile(
            f"The dump holds {len(owned):,} users, whom --user would make one. Leave it out, and "
            "each gets their own memories."
        )
    return {named or user: notes for user, notes in owned.items()}


def _owner(target: Target, backups: list[Backup]) -> Target:
    """An export goes back to its own user, unless an option names another."""
    scopes = {backup.scope for backup in backups if backup.scope}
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


def _batches(turns: list[Turn]) -> Iterator[list[Turn]]:
    batch: list[Turn] = []
    size = 0
    for turn in turns:
        if batch and (len(batch) == _BATCH_TURNS or size + len(turn.text) > _BATCH_CHARACTERS):
            yield batch
            batch, size = [], 0
        batch.append(turn)
        size += len(turn.text)
    yield batch


def _report(results: list[tuple[Target, _Counts]], contents: Contents, as_json: bool) -> None:
    users = [asdict(counts) for _, counts in results]
    sums = {key: sum(user[key] for user in users) for key in users[0] if key != "user_id"}
    if as_json:
        only = users[0]["user_id"] if len(users) == 1 else None
        left_out = {"skipped": len(contents.skipped), "private": contents.private}
        print_json({"user_id": only, **sums, **left_out, "users": users})
    for owner, counts in [] if as_json else results:
        what = f"{counted(counts.read, 'turn')} in {counted(counts.conversations, 'conversation')}"
        what = counted(counts.read, "fact") if contents.memories else what
        there = counts.read - counts.added
        say(f"Read {what} for {owner.who}: {counts.added:,} new, {there:,} already there.")
    if contents.private:
        remark(f"Left out {counted(contents.private, 'conversation')} marked 'do not remember'.")
    if contents.skipped:
        remark(f"Skipped {counted(len(contents.skipped), 'conversation')} that could not be read:")
        remark("\n".join(f"  {cause}" for cause in contents.skipped[:_CAUSES_SHOWN]))
    if any(len(notes) == DEFAULT_TOP_K for notes in contents.memories.values()):
        remark(
            f"A user has exactly {DEFAULT_TOP_K} memories, which is where mem0's get_all stops "
            "unless top_k is raised. Check that the dump is whole."
        )
    if sums["waiting"] and not as_json:
        waiting = counted(sums["waiting"], "turn")
        remark(f"Still to index: {waiting}. `memwell flush` finishes that.")
