"""The caller's tools as one flat list.

A pack must never be bound inside another. DB-GPT's `ResourcePack.apply`, which the agent calls
each round, empties the inner pack. Packs also share one default name, so one would replace another.
"""

from collections.abc import Sequence
from typing import Any

from dbgpt.agent.expand.actions.react_action import Terminate
from dbgpt.agent.resource import BaseTool, ResourcePack

from integrations_common import ConfigurationError


async def tools_in(given: Any) -> list[BaseTool]:
    """Return the tools in a tool, a pack, or a list of either, and leave the packs as they are."""
    found: dict[str, BaseTool] = {}
    for tool in await _unpacked(given):
        if found.setdefault(tool.name, tool) is not tool and not isinstance(tool, Terminate):
            raise ConfigurationError(
                f"Two tools are named {tool.name!r}, and the model could call only one. Rename one."
            )
    return list(found.values())


async def _unpacked(given: Any) -> list[BaseTool]:
    if isinstance(given, ResourcePack):
        # An MCP or plugin pack is empty until it is loaded. A plain pack has nothing to load.
        if type(given).preload_resource is not ResourcePack.preload_resource:
            await given.preload_resource()
        given = given.sub_resources
    if isinstance(given, Sequence) and not isinstance(given, str):
        return [tool for each in given for tool in await _unpacked(each)]
    if not isinstance(tool := getattr(given, "_tool", given), BaseTool):
        raise ConfigurationError(
            "tools takes functions marked with @tool, packs of them, and lists of either; "
            f"got a {type(given).__name__}."
        )
    return [tool]
