"""A 30-step run, a restart, and a question about each early step: ours beside the naive wiring.

    python benchmarks/recall.py

Both use the same embedding model, Chroma and SQLite. The model is scripted, so the time is memory's
and DB-GPT's alone. Each life of an agent is a process of its own. The naive wiring draws lots,
so each figure is the median of three runs.
"""

import asyncio
import contextlib
import io
import json
import logging
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import AsyncIterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from dbgpt.agent import AgentContext, AgentMemory, AgentMessage, GptsMemory, HybridMemory, LLMConfig
from dbgpt.agent.expand.react_agent import ReActAgent
from dbgpt.agent.resource import FunctionTool, ToolPack
from dbgpt.core import LLMClient, ModelMetadata, ModelOutput
from dbgpt.storage.metadata import db
from dbgpt_ext.storage.vector_store.chroma_store import ChromaStore, ChromaVectorConfig
from dbgpt_serve.agent.agents.db_gpts_memory import MetaDbGptsMessageMemory, MetaDbGptsPlansMemory

from dbgpt_native_memory import native_agent
from dbgpt_native_memory.vectors import BuiltInEmbeddings
from memwell.models.files import cached_folder

# Model-written findings, each with a question in other words.
EARLY = {
    "The Oban freezer broke down and spoiled the salmon.": "Where did we lose fish?",
    "Two forklift drivers in Leeds have expired licences.": "Who lacks a valid permit?",
    "Rent for the Ghent warehouse goes up 12% in June.": "Which lease is getting dearer?",
    "The Porto branch was burgled on New Year's Eve.": "Was there a theft anywhere?",
    "Kettle returns doubled because the lid cracks.": "Which product is defective?",
    "Our coffee supplier has filed for bankruptcy.": "Is any vendor insolvent?",
    "The Lugo roof leaks whenever it rains.": "Which building lets water in?",
    "Customs is holding a container of lamps at Antwerp.": "What is stuck at the border?",
    "A customer is suing us over a scalded hand.": "Do we face any litigation?",
    "Diesel now makes up a third of delivery costs.": "How much goes on fuel?",
    "The website was down for six hours on Black Friday.": "When was the online outage?",
    "Mice were found in the Tartu flour store.": "Do we have a pest problem?",
    "Night-shift workers voted to strike in May.": "Is industrial action coming?",
    "VAT was underpaid by 18,000 euros last year.": "Do we owe any tax?",
    "The finance director retires in September.": "Which executive is leaving?",
    "Solar panels cut the Split depot's power bill by half.": "Where did we save on energy?",
    "A rival opened a shop opposite our Vigo branch.": "Is there new competition?",
    "Invoice 8841 was paid twice by mistake.": "Was there a duplicate payment?",
    "The radio advert brought in 900 new customers.": "Did the marketing campaign work?",
}
FINDINGS = [*EARLY, *(f"Pallet {n} weighs {n * 7} kilos." for n in range(10))]
DONE = 'Thought: Done.\nAction: terminate\nAction Input: {"result": "Done."}'
RUNS = 3


class Scripted(LLMClient):
    def __init__(self, replies: list[str]) -> None:
        self.replies, self.prompt = replies, ""

    async def generate(self, request: Any, message_converter: Any = None) -> ModelOutput:
        self.prompt = request.messages_to_string()
        if not self.replies:
            raise asyncio.CancelledError  # the prompt is all that was wanted; nothing is stored
        return ModelOutput(error_code=0, text=self.replies.pop(0))

    async def generate_stream(  # type: ignore[override, misc]
        self, request: Any, message_converter: Any = None
    ) -> AsyncIterator[ModelOutput]:
        yield await self.generate(request)

    async def models(self) -> list[ModelMetadata]:
        return [ModelMetadata(model="scripted")]

    async def count_token(self, model: str, prompt: str) -> int:
        return len(prompt) // 4


def report(number: int) -> str:
    """Read a report."""
    return FINDINGS[number]


async def ours(root: Path, llm: Scripted) -> Any:
    return await native_agent("audit", llm, [FunctionTool("report", report)], data_root=root)


async def naive(root: Path, llm: Scripted) -> Any:
    """Wire DB-GPT's classes as its own server does for apps."""
    db.init_default_db(str(root / "meta.db"))
    db.metadata.create_all(
        db.engine, [db.metadata.tables[name] for name in ("gpts_messages", "gpts_plans")]
    )
    rows = GptsMemory(MetaDbGptsPlansMemory(), MetaDbGptsMessageMemory())
    rows.init("audit", enable_vis_message=False)
    model = BuiltInEmbeddings(root)
    store = ChromaStore(ChromaVectorConfig(persist_path=str(root)), "long_term", model)
    agent = ReActAgent()
    agent.bind(AgentContext("audit", "app", "App", output_dir=str(root)))
    agent.bind(AgentMemory(HybridMemory.from_vstore(store, model), gpts_memory=rows))
    agent.bind(LLMConfig(llm_client=llm)).bind(ToolPack(FunctionTool("report", report)))
    return await agent.build()


def stored(agent: Any) -> int:
    """Count the steps that long-term memory's Chroma collection has anything of."""
    store = agent.memory.memory._long_term_memory._vector_store
    if hasattr(store, "steps"):
        return len(store.steps())
    documents = " ".join(store._collection.get()["documents"])
    return sum(text in documents for text in [*FINDINGS, "terminate"])


async def work(wiring: Any, root: Path) -> tuple[int, float]:
    step = "Thought: Next.\nAction: report\nAction Input: {}"
    replies = [step.format(json.dumps({"number": n})) for n in range(len(FINDINGS))]
    agent = await wiring(root, Scripted([*replies, DONE]))
    start = time.perf_counter()
    reply = await agent.generate_reply(AgentMessage(content="Audit the company."), sender=agent)
    seconds = time.perf_counter() - start
    if not reply.action_report.terminate:
        raise RuntimeError("The run did not finish.")
    return stored(agent), seconds / (len(FINDINGS) + 1)


async def question(wiring: Any, root: Path) -> int:
    llm, found = Scripted([]), 0
    for finding, asked in EARLY.items():
        agent = await wiring(root, llm)
        with contextlib.suppress(asyncio.CancelledError):
            await agent.generate_reply(AgentMessage(content=asked), sender=agent)
        found += finding in llm.prompt
    return found


def life(job: Any, wiring: Any, root: Path) -> Any:
    logging.disable(logging.WARNING)
    with contextlib.redirect_stdout(io.StringIO()):
        return asyncio.run(job(wiring, root))


def main() -> None:
    BuiltInEmbeddings(cached_folder().parents[2])  # download it once, if need be
    os.environ.setdefault("MEMWELL_MODEL_DIR", str(cached_folder()))
    print("| Wiring | Steps stored | Early steps recalled after a restart | ms per step |")
    print("|---|---|---|---|")
    spawn = multiprocessing.get_context("spawn")
    for name, wiring in (("dbgpt-native-memory", ours), ("Naive", naive)):
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
        ):
            roots = [Path(tempfile.mkdtemp(dir=folder)) for _ in range(RUNS)]
            runs = [pool.submit(life, work, wiring, root).result() for root in roots]
            recalls = [pool.submit(life, question, wiring, root).result() for root in roots]
        kept, seconds = map(statistics.median, zip(*runs, strict=True))
        print(
            f"| {name} | {kept} of {len(FINDINGS) + 1} "
            f"| {statistics.median(recalls)} of {len(EARLY)} | {seconds * 1000:.0f} |"
        )


if __name__ == "__main__":
    main()
