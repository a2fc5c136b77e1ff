"""What `LongTermMemory` adds to a step of an agent with a session."""

import tempfile

from strands import Agent
from strands.models import Model
from strands.session import FileSessionManager

from integrations_common.testing.adapters.cost import ANSWER, print_costs
from memwell_strands import LongTermMemory


class Instant(Model):
    update_config = structured_output = None

    def get_config(self):
        return {}

    async def stream(self, *_, **__):
        yield {"messageStart": {"role": "assistant"}}
        yield {"contentBlockDelta": {"delta": {"text": ANSWER}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "end_turn"}}


def build(url):
    plugins, agents, folder = (
        [LongTermMemory(url)] if url else [],
        {},
        tempfile.TemporaryDirectory(),
    )

    async def ask(user, conversation, text):
        if conversation not in agents:
            session = FileSessionManager(conversation, folder.name)
            agents[conversation] = Agent(
                Instant(), plugins=plugins, session_manager=session, callback_handler=None
            )
        await agents[conversation].invoke_async(text, invocation_state={"user_id": user})

    return ask


if __name__ == "__main__":
    print_costs({"Strands, invoke_async": build})
