"""Have the real mem0 write `mem0.json`. Only its LLM and its embedder are stand-ins.

Run it with `uv run --no-project --with mem0ai==2.2.1 write_mem0_dump.py`.
"""

import json
import os
import random
import tempfile
from pathlib import Path

UNUSED = {
    "provider": "openai",
    "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:1"},
}


def open_mem0(folder):
    os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=folder)
    from mem0 import Memory

    store = {"provider": "qdrant", "config": {"path": f"{folder}/q", "embedding_model_dims": 8}}
    paths = {"history_db_path": f"{folder}/history.db", "vector_store": store}
    memory = Memory.from_config({"llm": UNUSED, "embedder": UNUSED, **paths})
    embedder = memory.embedding_model
    embedder.embed = lambda *_, **__: [random.random() for _ in range(8)]
    embedder.embed_batch = lambda texts, *_, **__: [embedder.embed() for _ in texts]
    return memory


def fill(memory):
    def add(text, by="user", **options):
        answer = json.dumps({"memory": [{"id": "0", "text": text, "attributed_to": by}]})
        memory.llm.generate_response = lambda *_, **__: answer
        return memory.add("A message.", **options)["results"][0]["id"]

    add("User is allergic to peanuts", user_id="alice", metadata={"topic": "food", "tier": 2})
    add("Prefers aisle seats", user_id="alice", agent_id="travel", run_id="trip-7")
    add("Writes services in Go", user_id="alice", agent_id="coder")
    add("Has a voucher for the ferry", user_id="alice", expiration_date="2099-06-30")
    add("Is on a diet until spring", user_id="alice", expiration_date="2020-03-01")
    add("User was recommended the Hotel Adler", "assistant", user_id="alice")
    memory.update(add("Lives in Porto", user_id="bob"), "Lives in São Paulo")
    said = [
        {"role": "user", "content": "I play the oboe.", "name": "Bob"},
        {"role": "assistant", "content": "Reeds last about a month."},
    ]
    memory.add(said, user_id="bob", infer=False)


with tempfile.TemporaryDirectory() as folder:
    memory = open_mem0(folder)
    fill(memory)
    dump = [
        memory.get_all(filters={"user_id": user}, top_k=1_000_000, show_expired=True)
        for user in ("alice", "bob")
    ]
    Path(__file__).with_name("mem0.json").write_text(json.dumps(dump, indent=1) + "\n")
    memory.vector_store.client.close()
