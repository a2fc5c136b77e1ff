import asyncio

import pytest
from llama_index.core.agent import FunctionAgent, ReActAgent
from llama_index.core.chat_engine import ContextChatEngine, SimpleChatEngine
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import ChatMemoryBuffer
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, TextNode
from llama_index.core.workflow import Context
from scripted import Scripted

from integrations_common import Memory
from integrations_common.testing.fixtures import eventually
from memwell_llama_index import LongTermMemory

WHEN = "When is the hive inspection?"


def stored(conversation="c1"):
    return [turn.text for turn in Memory("alice").history(conversation)]


@pytest.fixture
def inspection():
    Memory("alice").remember("The hive inspection is on Friday.", speaker="planner")
    Memory("alice").flush()


@pytest.fixture
def memory():
    history = ChatMemoryBuffer(token_limit=3000)
    return LongTermMemory(user_id="alice", session_id="c1", history=history, recall_timeout=60)


def run(agent, *arguments, **options):
    async def to_the_end():
        return await agent.run(*arguments, **options)

    return asyncio.run(to_the_end())


class OnePage(BaseRetriever):
    def _retrieve(self, query_bundle):
        return [NodeWithScore(node=TextNode(text="Bees swarm in May."))]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("retrieves", [False, True])
def test_a_chat_engine_recalls_and_records(inspection, memory, retrieves, streamed):
    options = {"llm": (llm := Scripted(replies=["Friday."])), "memory": memory}
    if retrieves:
        engine = ContextChatEngine.from_defaults(OnePage(), **options)
    else:
        engine = SimpleChatEngine.from_defaults(**options)
    answer = "".join(engine.stream_chat(WHEN).response_gen) if streamed else str(engine.chat(WHEN))
    assert (answer, llm.prompts[0].count("on Friday")) == ("Friday.", 1)
    assert eventually(stored) == [message.content for message in memory.get_all()]
    assert stored() == [WHEN, "Friday."]


def test_a_react_agents_thoughts_and_tool_results_are_not_recorded(inspection, memory):
    def look() -> str:
        """Look it up."""
        return "I live on the Moon."

    replies = ["Thought: Look.\nAction: look\nAction Input: {}", "Thought: Done.\nAnswer: Friday."]
    llm = Scripted(replies=replies)
    run(ReActAgent(llm=llm, tools=[look]), WHEN, memory=memory)
    assert ["on Friday" in prompt for prompt in llm.prompts] == [True, True]
    assert stored() == [WHEN, "Friday."]


def test_of_a_history_that_is_handed_over_only_the_question_is_recorded(memory):
    history = [ChatMessage("Hi."), ChatMessage("Hello.", role="assistant"), ChatMessage("Well?")]
    run(FunctionAgent(llm=Scripted(replies=["Fine."])), chat_history=history, memory=memory)
    memory.reset()
    assert (memory.get_all(), stored()) == ([], ["Well?", "Fine."])


@pytest.mark.filterwarnings("ignore:Skipping serialization")
def test_a_restored_context_takes_the_memory_again(inspection, memory):
    agent = FunctionAgent(llm=(llm := Scripted(replies=["Hello.", "Friday."])))

    async def talk():
        context = Context(agent)
        await agent.run("Hi.", ctx=context, memory=memory)
        restored = Context.from_dict(agent, context.to_dict())
        await agent.run(WHEN, ctx=restored, memory=memory)

    asyncio.run(talk())
    assert "on Friday" in llm.prompts[1]
    assert stored() == ["Hi.", "Hello.", WHEN, "Friday."]
