"""What `LongTermMemory` adds to a kickoff.

For any memory, CrewAI emits events and describes two tools afresh at each step. The first row
counts that work as the adapter's. In the second, the other agents have a memory that does nothing.
"""

import logging
import os
from functools import partial

os.environ["CREWAI_DISABLE_TELEMETRY"] = os.environ["OTEL_SDK_DISABLED"] = "true"

from crewai import Agent, BaseLLM, Memory

from integrations_common.testing.adapters.cost import ANSWER, print_costs
from memwell_crewai import LongTermMemory


class Instant(BaseLLM):
    def call(self, *_, **__):
        return f"Final Answer: {ANSWER}"


class Idle(Memory):
    def recall(self, *_, **__):
        return []

    extract_memories = recall


def build(url, otherwise=None):
    agents, role = {}, {"role": "Assistant", "goal": "Help", "backstory": "You help."}

    async def ask(user, conversation, text):
        if conversation not in agents:
            memory = url and LongTermMemory(url, user_id=user, conversation_id=conversation)
            agents[conversation] = Agent(
                **role, llm=Instant(model="instant"), memory=memory or otherwise
            )
        await agents[conversation].kickoff_async(text)

    return ask


if __name__ == "__main__":
    logging.getLogger("crewai").setLevel(logging.ERROR)  # it warns of each call's token count
    over_idle = partial(build, otherwise=Idle(llm="", embedder=str, storage=object()))
    print_costs({"CrewAI, kickoff": build, "CrewAI, over an idle memory": over_idle})
