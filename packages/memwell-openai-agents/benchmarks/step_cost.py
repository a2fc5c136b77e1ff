"""What `MemoryRunner` adds to a step of an agent with a session."""

import functools

from agents import Agent, RunConfig, Runner, SQLiteSession, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message

from integrations_common.testing.adapters.cost import ANSWER, print_costs
from memwell_openai_agents import MemoryRunner


def build(url):
    runner, agent = MemoryRunner(url) if url else Runner, Agent("Assistant")
    session = functools.cache(SQLiteSession)

    async def ask(user, conversation, text):
        config = RunConfig(ScriptedModel([[assistant_message(ANSWER)]]))
        context = {"user_id": user}
        await runner.run(
            agent, text, context=context, session=session(conversation), run_config=config
        )

    return ask


if __name__ == "__main__":
    set_tracing_disabled(True)
    print_costs({"OpenAI Agents, run": build})
