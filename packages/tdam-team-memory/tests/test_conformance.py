"""The adapter suite, on a team of one whose result is the step's text."""

from typing import ClassVar

from integrations_common.testing.adapters import AdapterConformance, Driver, Outcome
from tdam_team_memory import TeamMemory

_NO_FRAMEWORK = "the caller runs the agents, and hands over only tasks and results"


class Team(Driver):
    module = "tdam_team_memory"
    lacks: ClassVar = {
        "turns": "findings are kept, and not a conversation",
        **dict.fromkeys(("stream", "astream", "tool_calls", "memory_tools"), _NO_FRAMEWORK),
        **dict.fromkeys(("images", "saved_history", "windows"), _NO_FRAMEWORK),
    }

    def __init__(self, url, **options):
        super().__init__(url, **options)
        self.team = TeamMemory(url, **options)

    def run(self, step):
        run = self.team.run({"user_id": step.user})
        prompt = run.prompt(step.text)
        run.report("analyst", step.text)
        return Outcome(step.answer, [f"{self.instructions}\n{prompt}"])

    async def arun(self, step):
        run = self.team.run({"user_id": step.user})
        prompt = await run.aprompt(step.text)
        await run.areport("analyst", step.text)
        return Outcome(step.answer, [f"{self.instructions}\n{prompt}"])

    def replay(self, step):
        self.run(step)

    def facts(self, user):
        return [finding.text for finding in self.memory(user).facts(include_superseded=True)]


class TestConformance(AdapterConformance):
    driver = Team
