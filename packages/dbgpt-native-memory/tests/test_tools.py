import asyncio
import re

import pytest
from dbgpt.agent.expand.actions.react_action import Terminate
from dbgpt.agent.resource import FunctionTool, ResourcePack, ToolPack
from scripted import Words, answer, call, echo

from integrations_common import ConfigurationError


def named(name):
    def give_name() -> str:
        return f"{name} ran"

    return FunctionTool(name, give_name, f"Run {name}.")


class LatePack(ToolPack):
    """Like `MCPToolPack`: empty until it is loaded."""

    async def preload_resource(self):
        await asyncio.sleep(0)
        self.append(named("b"), overwrite=True)


def names_in(pack):
    return [tool.name for tool in ToolPack.from_resource(pack)[0].sub_resources]


@pytest.mark.parametrize(
    "make",
    [
        lambda a, b: ToolPack([a, b]),
        lambda a, b: [ToolPack(a), ToolPack(b)],
        lambda a, b: [a, ToolPack([b, Terminate()])],
        lambda a, b: ToolPack([a, ToolPack(b)]),
        lambda a, b: ResourcePack([a, ToolPack(b)]),
        lambda a, b: [ToolPack([a, b]), a],
        lambda a, _: [a, LatePack([])],
        lambda a, _: ToolPack([a, LatePack([])]),
    ],
)
def test_every_tool_of_a_pack_can_be_called_by_one_agent_after_another(turn, make):
    tools = make(named("a"), named("b"))
    for conversation in ("c1", "c2"):
        script = call("a"), call("b"), answer()
        _, llm = turn("Run.", *script, conversation=conversation, tools=tools, embeddings=Words())
        offered = re.search(r"should be one of \[(.*?)\]", llm.seen[-1][0])[1].split(", ")
        assert sorted(offered) == ["a", "b", "terminate", "todowrite"]
        assert "Observation: a ran" in llm.prompts[-1] and "Observation: b ran" in llm.prompts[-1]


def test_the_callers_pack_is_left_as_it_was(turn):
    pack = ToolPack([echo])
    turn("Run.", call("echo", text="heron"), answer(), tools=pack, embeddings=Words())
    assert names_in(pack) == ["echo"]


def test_two_tools_with_one_name_are_refused(build):
    with pytest.raises(ConfigurationError, match="Two tools are named 'a'"):
        build(tools=[ToolPack(named("a")), ToolPack(named("a"))])
