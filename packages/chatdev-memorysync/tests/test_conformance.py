import base64
from pathlib import Path
from typing import ClassVar

from workflows import CLOSE, OPEN, agent, run

from integrations_common.testing.adapters import IMAGE, AdapterConformance, Driver, Outcome, Step


class Workflow(Driver):
    module = "chatdev_memorysync"
    markers = (OPEN, CLOSE)
    lacks: ClassVar = {
        **dict.fromkeys(("arun", "stream", "astream"), "a run is one blocking call"),
        **dict.fromkeys(("tool_calls", "memory_tools"), "a store never meets a node's tools"),
        **dict.fromkeys(("saved_history", "windows"), "a run starts with no history"),
        "turns": "only facts are kept",
        "on_error": "ChatDev would put the error in place of the node's answer",
    }

    def run(self, step):
        config = {"user_id": step.user, "session_id": step.conversation, "backend": self.url}
        attachments = []
        if step.image:
            attachments.append(Path("pixel.png"))
            attachments[0].write_bytes(base64.b64decode(IMAGE))
        nodes = [agent(role=self.instructions)]
        done = run(
            config | self.options, step.text, nodes, answer=step.answer, attachments=attachments
        )
        return Outcome(done.answer, done.prompts)

    def replay(self, step):
        self.run(step)


class TestConformance(AdapterConformance):
    driver = Workflow

    def test_what_the_model_sees_is_not_recalled(self, new):
        # A run has no history and keeps only facts, so the input in hand is all that could repeat.
        for _ in range(2):
            assert (
                self.say(new(), Step("I am allergic to walnuts.")).prompts[0].count("walnuts") == 1
            )
