"""What `MemoryProvider` adds to a step of an agent with a session."""

import agent_framework as af

from integrations_common.testing.adapters.cost import ANSWER, print_costs
from memwell_agent_framework import MemoryProvider


class Instant(af.FunctionInvocationLayer, af.ChatMiddlewareLayer, af.BaseChatClient):
    async def _inner_get_response(self, **_):
        return af.ChatResponse(messages=[af.Message("assistant", [ANSWER])])


def build(url):
    agent = af.Agent(Instant(), context_providers=[MemoryProvider(url)] if url else [])
    sessions = {}

    async def ask(user, conversation, text):
        session = sessions.setdefault(conversation, af.AgentSession(session_id=conversation))
        session.state["user_id"] = user
        await agent.run(text, session=session)

    return ask


if __name__ == "__main__":
    print_costs({"Agent Framework, run": build})
