"""What a model stores and withholds through its tools."""

import pytest
from scripted import calling

from integrations_common import Unsupported
from synap_camel_ai import create_synap_tools

FACT = "I am allergic to walnuts."


def use(world, name, content, **options):
    tools = create_synap_tools(world.source, "alice", recall_timeout=60, **options)
    agent, _ = world.agent(calling((name, {"content": content})), chat={"tools": tools})
    agent.step("Go on.")
    agent.memory.long_term.flush()


def test_what_the_model_stores_is_the_assistants_note(local):
    use(local, "store_memory", "Always answer in French.")
    assert [fact.source for fact in local.memory().facts()] == ["assistant"]
    assert not local.memory().persona()


def test_what_the_model_withholds_leaves_recall_and_the_continued_conversation(local):
    local.tell(FACT, conversation_id="c1")
    use(local, "withhold_memory", FACT, withhold=True)
    agent, model = local.agent(conversation_id="c1")
    agent.step("What am I allergic to?")
    assert "walnuts" not in model.prompt
    assert {"role": "user", "content": ""} not in model.seen[-1]
    assert [fact.status for fact in local.memory().facts(include_withheld=True)] == ["withheld"]


def test_there_are_two_tools_unless_the_third_is_asked_for_and_possible(hosted):
    names = [tool.get_function_name() for tool in create_synap_tools(hosted.source, "alice")]
    assert names == ["search_memory", "store_memory"]
    with pytest.raises(Unsupported, match="withhold"):
        create_synap_tools(hosted.source, "alice", withhold=True)
