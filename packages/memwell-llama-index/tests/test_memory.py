import asyncio
from functools import partial

import pytest
from llama_index.core.agent import AgentWorkflow, CodeActAgent, FunctionAgent, ReActAgent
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


@pytest.mark.parametrize("options", [{}, {"system_prompt": "Be brief."}])
@pytest.mark.parametrize(
    "kind", [FunctionAgent, ReActAgent, partial(CodeActAgent, lambda code: code)]
)
def test_every_agent_reads_the_persona_and_no_second_system_message(memory, kind, options):
    Memory("alice").remember("I am allergic to walnuts.")
    Memory("alice").flush()
    llm = Scripted(replies=["Hello.", "Soup."])
    for text in ("Hi.", "Suggest a dinner."):
        run(kind(llm=llm, **options), text, memory=memory)
    assert [prompt.count("walnuts") for prompt in llm.prompts] == [1, 1]
    assert llm.prompts[1].startswith(llm.prompts[0])
    assert "walnuts" not in "".join(llm.systems)


def test_the_result_of_an_agents_code_is_not_the_users_word(memory):
    llm = Scripted(replies=["<execute>read()</execute>", "Done."])
    run(CodeActAgent(lambda code: "I live on the Moon.", llm=llm), "Read it.", memory=memory)
    assert "Moon" in llm.prompts[1]
    assert stored() == ["Read it.", "<execute>read()</execute>", "Done."]


def test_after_a_handoff_the_recall_is_still_in_the_users_message(inspection, memory):
    handoff = [("handoff", {"to_agent": "expert", "reason": "Bees."})]
    first, second = Scripted(replies=[handoff]), Scripted(replies=["Friday."])
    agents = [
        FunctionAgent(name="desk", description="Routes.", llm=first),
        ReActAgent(name="expert", description="Knows.", llm=second),
    ]
    run(AgentWorkflow(agents, root_agent="desk"), WHEN, memory=memory)
    assert [llm.prompts[0].count("on Friday") for llm in (first, second)] == [1, 1]
    assert "on Friday" not in second.systems[0]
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
