import os

import httpx

from tdam_team_memory import TeamMemory


def say(user, text):
    """A team calls its own model, and keeps only what an agent reports."""
    with TeamMemory(user_id=user, recall_timeout=60).run() as run:
        body = {"model": "gpt-4o", "messages": [{"role": "user", "content": run.prompt(text)}]}
        httpx.post(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", json=body)
        run.report("listener", text)
