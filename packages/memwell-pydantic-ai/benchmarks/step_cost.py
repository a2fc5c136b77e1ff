"""What `LongTermMemory` adds to a step of an agent that is given its message history."""

import os

from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel

from integrations_common.testing.adapters.cost import ANSWER, print_costs
from memwell_pydantic_ai import LongTermMemory


def build(url):
    capabilities = [LongTermMemory(url)] if url else []
    agent = Agent(TestModel(custom_output_text=ANSWER), name="assistant", capabilities=capabilities)
    histories = {}

    async def ask(user, conversation, text):
        result = await agent.run(
            text,
            deps={"user_id": user},
            conversation_id=conversation,
            message_history=histories.get(conversation),
        )
        histories[conversation] = result.all_messages()

    return ask


if __name__ == "__main__":
    os.environ["PYDANTIC_AI_NO_BANNER"] = os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"
    print_costs({"Pydantic AI, run": build})
