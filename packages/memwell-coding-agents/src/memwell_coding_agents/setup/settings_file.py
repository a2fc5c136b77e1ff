"""Changing a host's settings file. All but our own hooks stays as it was, byte for byte."""

import codecs
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from integrations_common import ConfigurationError
from memwell_coding_agents.setup import jsonc
from memwell_coding_agents.setup.hosts import Host

_WORD = r"""(?:'[^']*'|"[^"]*"|[^\s'";&|<>()`])++"""
_OURS = re.compile(
    r"""(?:(?<![^\s/\\'"])memwell-hook(?:\.exe)?| -m memwell_coding_agents)"""
    r"""['"]?\s*(?:$|[;&|)]|\d?[<>])"""
)
"""A command that runs the hook, which takes no argument."""
_PLAIN = re.compile(
    rf"\s*(?P<variables>(?:env +)?(?:\w+=(?:{_WORD})? +)*)"
    rf"{_WORD}(?: (?:-P )?-m memwell_coding_agents)?(?: *\|\| *true)?\s*"
)
"""A command as we write it, after any variables that its user set for it."""


class _Wrapped(Exception):
    """The hook is part of a command that does more, which is the user's to change."""


def install(path: Path, host: Host, command: str) -> bool:
    """Add the hooks, or point ours at `command`. Say whether the file changed."""

    def change(text: str) -> str:
        ours = list(_our_hooks(text))
        for place, variables in ours:
            text = jsonc.replace(text, [*place, "command"], variables + command)
        # Variables such as MEMWELL_USER choose the memory, so each event needs the same.
        variables = ours[0][1] if ours else ""
        hook = {"type": "command", "command": variables + command, "timeout": host.timeout}
        for event in host.events:
            if not any(place[1] == event for place, _ in ours):
                matcher = {"matcher": host.matchers[event]} if event in host.matchers else {}
                text = _with_group(text, event, matcher | {"hooks": [hook]})
        return text

    return _edit(path, change)


def uninstall(path: Path) -> bool:
    """Remove our hooks, and say whether there were any."""
    return _edit(path, _without_hooks)


def _with_group(text: str, event: str, group: dict[str, Any]) -> str:
    settings = jsonc.loads(text)
    if "hooks" not in settings:
        return jsonc.add(text, [], "hooks", {event: [group]})
    if event not in settings["hooks"]:
        return jsonc.add(text, ["hooks"], event, [group])
    if not isinstance(settings["hooks"][event], list):
        raise ValueError(f"`hooks.{event}` is not a list")
    return jsonc.add(text, ["hooks", event], None, group)


def _without_hooks(text: str) -> str:
    while place := next((found for found, _ in _our_hooks(text)), None):
        settings = jsonc.loads(text)
        groups = settings["hooks"][place[1]]
        # Whatever held nothing else goes too: the group, the event, and then `hooks` itself.
        holders = [(groups[place[2]]["hooks"], 3), (groups, 2), (settings["hooks"], 1)]
        for holder, depth in holders:
            if len(holder) > 1:
                break
            place = place[:depth]
        text = jsonc.remove(text, place)
    return text


def _our_hooks(text: str) -> Iterator[tuple[jsonc.Place, str]]:
    """Yield each one's place, and the variables that stand before its program."""
    settings = jsonc.loads(text)
    if not isinstance(settings, dict) or not isinstance(settings.get("hooks", {}), dict):
        raise ValueError("it is not an object, or its `hooks` is not")
    for event, groups in settings.get("hooks", {}).items():
        for group_at, group in _objects_in(groups):
            for hook_at, hook in _objects_in(group.get("hooks")):
                if _OURS.search(command := str(hook.get("command"))):
                    if not (plain := _PLAIN.fullmatch(command)):
                        raise _Wrapped(event)
                    yield ("hooks", event, group_at, "hooks", hook_at), plain["variables"]


def _objects_in(value: Any) -> list[tuple[int, dict[str, Any]]]:
    items = value if isinstance(value, list) else []
    return [(at, item) for at, item in enumerate(items) if isinstance(item, dict)]


def _edit(path: Path, change: Callable[[str], str]) -> bool:
    real = Path(os.path.realpath(path))  # a link into a folder of dotfiles stays a link
    content = real.read_bytes() if real.exists() else b""
    try:
        text = content.decode("utf-8-sig")
        text = text if text.strip() else "{}\n"
        changed = change(text)
    except _Wrapped as event:
        raise ConfigurationError(
            f"{path} runs the hook within a command of your own, under `hooks.{event}`, so it was "
            "left alone. Take the hook out of that command, and run this again."
        ) from None
    except (ValueError, RecursionError) as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else error
        raise ConfigurationError(
            f"{path} cannot be read as settings ({cause}), so it was left alone. "
            "Correct it, and run this again."
        ) from None
    if changed != text:
        mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
        _replace(real, mark + changed.encode())
    return changed != text


def _replace(path: Path, content: bytes) -> None:
    """Swap the file in one step, so that neither a crash nor a running host meets half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    old = path.stat() if path.exists() else None
    if old and not (old.st_mode & 0o200 and os.access(path, os.W_OK)):
        raise ConfigurationError(f"{path} is read-only, so it was left alone.")
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        draft.touch(0o600 if old else 0o666)  # settings may hold keys
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if old:
            shutil.copymode(path, draft)
            if (old.st_uid, old.st_gid) != (draft.stat().st_uid, draft.stat().st_gid):
                os.chown(draft, old.st_uid, old.st_gid)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
