import asyncio
import uuid

from dbgpt_native_memory import native_agent


def say(user, text):
    async def ask():
        conversation = uuid.uuid4().hex
        agent = await native_agent(conversation, llm, [], user_id=user, recall_timeout=60)  # noqa: F821
        await agent.ask(text)

    asyncio.run(ask())
