"""What `MemoryMiddleware` adds to a step of an agent with a checkpointer."""

import functools
import os

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import FakeListChatModel
from langgraph.checkpoint.memory import InMemorySaver

from integrations_common.testing.adapters.cost import ANSWER, print_costs
from memwell_langgraph import MemoryMiddleware


def build(url, awaited=False):
    middleware = [MemoryMiddleware(url)] if url else []
    model = FakeListChatModel(responses=[ANSWER])
    agent = create_agent(model, middleware=middleware, checkpointer=InMemorySaver())

    def ask(user, conversation, text, invoke=agent.invoke):
        config = {"configurable": {"thread_id": conversation}}
        return invoke({"messages": text}, config, context={"user_id": user})

    async def aask(user, conversation, text):
        await ask(user, conversation, text, agent.ainvoke)

    return aask if awaited else ask


if __name__ == "__main__":
    os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"
    print_costs(
        {"LangGraph, invoke": build, "LangGraph, ainvoke": functools.partial(build, awaited=True)}
    )
