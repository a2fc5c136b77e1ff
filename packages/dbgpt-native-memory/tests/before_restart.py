"""The first life of a backend, run as a process of its own by test_restart.py."""

import asyncio
import json
import logging
import os
import sys
from pathlib import Path

from scripted import KEY, PASSWORD, Scripted, answer, call, echo, echoes, filler, sql_tool, todos

from dbgpt_native_memory import native_agent, user_memory

BY_BRANCH = "SELECT branch, sum(amount) AS total FROM sales GROUP BY branch ORDER BY total"
BY_PRODUCT = "SELECT product, amount FROM sales WHERE branch = 'Zamora'"
EARLY = "The freezer in the Oban depot broke down on 9 March and spoiled the salmon."


class Dies(Scripted):
    async def generate(self, request, message_converter=None):
        if not self.replies:
            os._exit(0)  # no exit handler runs, as in a crash
        return await super().generate(request)


async def main(company):
    tools = [sql_tool(company), echo]

    async def run(conversation, question, llm):
        agent = await native_agent(conversation, llm, tools, env_prefix="KAMIDSO_", user_id="ana")
        await agent.ask(question)
        return llm.prompts

    investigation = Scripted(
        todos(rank_branches="in_progress", explain_the_gap="pending", write_report="pending"),
        call("sql_query", sql=BY_BRANCH),
        todos(rank_branches="completed", explain_the_gap="in_progress", write_report="pending"),
        answer("Zamora sold least."),
    )
    await run("sales_1", "I am colour-blind. Which branch sold least?", investigation)
    follow_up = Scripted(call("sql_query", sql=BY_PRODUCT), answer("Lamps."))
    prompts = await run("sales_1", "What sells worst in that branch?", follow_up)
    await run("audit", "Audit the depots.", Scripted(*echoes(EARLY), *filler(28), answer()))
    leak = Scripted(call("sql_query", sql="SELECT * FROM staff"), answer(f"{KEY} {PASSWORD}"))
    await run("keys", f"My API key is {KEY}. List the staff.", leak)
    user_memory("ana", env_prefix="KAMIDSO_").flush()
    print(json.dumps(prompts), flush=True)
    await run("crash", "Count the stock.", Dies(*echoes("412 kettles", "77 lamps")))


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    asyncio.run(main(Path(sys.argv[1])))
