"""What `LongTermMemory` adds to a kickoff, with CrewAI's own memory events and tools."""

import os

os.environ["CREWAI_DISABLE_TELEMETRY"] = os.environ["OTEL_SDK_DISABLED"] = "true"

from crewai import Agent, BaseLLM

from integrations_common.testing.adapters.cost import ANSWER, print_costs
from memwell_crewai import LongTermMemory


class Instant(BaseLLM):
    def call(self, *_, **__):
        return f"Final Answer: {ANSWER}"


def build(url):
    agents, role = {}, {"role": "Assistant", "goal": "Help", "backstory": "You help."}

    async def ask(user, conversation, text):
        if conversation not in agents:
            memory = url and LongTermMemory(url, user_id=user, conversation_id=conversation)
            agents[conversation] = Agent(**role, llm=Instant(model="instant"), memory=memory)
        await agents[conversation].kickoff_async(text)

    return ask


if __name__ == "__main__":
    print_costs({"CrewAI, kickoff": build})
