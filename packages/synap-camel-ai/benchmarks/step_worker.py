"""Times one kind of memory for step.py, in whichever environment runs it."""

import json
import os
import random
import statistics
import sys
import time
import uuid
from pathlib import Path

from camel.agents import ChatAgent
from camel.messages import BaseMessage
from camel.types import OpenAIBackendRole

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from scripted import Counter, Scripted

STEPS, WARM_UP = 40, 5
_chance = random.Random(0)


def sentence() -> str:
    verb = _chance.choice(["bought", "repaired", "sold", "painted", "borrowed", "lost", "found"])
    thing = _chance.choice(["kayak", "oboe", "bicycle", "kiln", "tent", "camera", "ladder", "loom"])
    place = _chance.choice(["Oban", "Tartu", "Ghent", "Porto", "Split", "Lund", "Graz", "Cork"])
    return f"I {verb} a {thing} in {place} for {_chance.randint(10, 9999)} euros."


def new_memory(kind: str):
    if kind == "plain":
        return None
    from maximem_synap import MaximemSynapSDK, SDKConfig

    from synap_camel_ai import SynapAgentMemory

    ids = {"user_id": uuid.uuid4().hex, "conversation_id": str(uuid.uuid4())}
    if kind == "engine":
        return SynapAgentMemory(**ids)
    sdk = MaximemSynapSDK(config=SDKConfig(storage_path=os.environ["MEMWELL_HOME"]))
    if kind == "vendor":
        from synap_integrations_common import run_async

        run_async(sdk.initialize())
    return SynapAgentMemory(sdk, **ids, token_counter=Counter())


def timed(call, spent: list[float]):
    def wrapper(*arguments):
        start = time.perf_counter()
        result = call(*arguments)
        spent.append(1000 * (time.perf_counter() - start))
        return result

    return wrapper


def measure(kind: str, turns: int) -> dict[str, float]:
    agent = ChatAgent("Be brief.", Scripted(), new_memory(kind))
    memory, steps, calls, inside = agent.memory, [], [], []
    settle = memory.long_term.flush if hasattr(memory, "long_term") else lambda: None
    for _ in range(turns // 2):
        for role, text in (
            (OpenAIBackendRole.USER, sentence()),
            (OpenAIBackendRole.ASSISTANT, "OK."),
        ):
            agent.update_memory(BaseMessage.make_user_message("User", text), role)
    memory.write_records = timed(memory.write_records, calls)
    memory.get_context = timed(memory.get_context, calls)
    for _ in range(WARM_UP + STEPS):
        settle()
        time.sleep(0.02)  # a person's pause, in which background work ends
        calls.clear()
        timed(agent.step, steps)(sentence())
        inside.append(sum(calls))
        memory.pop_records(2)
    settle()
    return {
        "step": statistics.median(steps[WARM_UP:]),
        "memory": statistics.median(inside[WARM_UP:]),
    }


if __name__ == "__main__":
    print(json.dumps({turns: measure(sys.argv[1], turns) for turns in (10, 1000)}))
