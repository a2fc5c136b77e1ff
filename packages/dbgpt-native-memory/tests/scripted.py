"""A scripted model, a real SQL tool, and the other stand-ins that the tests share."""

import asyncio
import json
import re
import sqlite3
import zlib
from contextlib import closing

from dbgpt.agent.resource import tool
from dbgpt.core import Embeddings, LLMClient, ModelMetadata, ModelOutput
from dbgpt_ext.datasource.rdbms.conn_sqlite import SQLiteConnector

KEY = "sk-" + "Zx9" * 16
PASSWORD = "Tr0ub4dor-and-3"


class Scripted(LLMClient):
    """Gives its replies in order, and keeps what it was shown."""

    def __init__(self, *replies):
        self.replies, self.seen, self.summarised = list(replies), [], []
        self.to_summarise = []

    @property
    def prompts(self):
        return ["\n".join(messages) for messages in self.seen]

    async def generate(self, request, message_converter=None):
        await asyncio.sleep(0)
        texts = [message.content for message in request.get_messages()]
        if texts[0].startswith("You are a context summarizer"):
            self.summarised.append(request.model)
            self.to_summarise.append(texts[0])
            return ModelOutput(error_code=0, text="The gist of the early steps.")
        self.seen.append(texts)
        reply = self.replies.pop(0) if self.replies else answer("The script ran out.")
        if isinstance(reply, BaseException):
            raise reply
        return ModelOutput(error_code=0, text=reply)

    async def generate_stream(self, request, message_converter=None):
        yield await self.generate(request)

    async def models(self):
        return [ModelMetadata(model="scripted")]

    async def count_token(self, model, prompt):
        return len(prompt) // 4


def call(action, thought="I need this.", **arguments):
    return f"Thought: {thought}\nAction: {action}\nAction Input: {json.dumps(arguments)}"


def answer(text="Done."):
    return call("terminate", "I can answer.", result=text)


def todos(**statuses):
    items = [{"content": name.replace("_", " "), "status": s} for name, s in statuses.items()]
    return call("todowrite", todos=items)


@tool(description="Return the text.")
def echo(text: str) -> str:
    return text


def echoes(*texts):
    return [call("echo", text=text) for text in texts]


def filler(count):
    return echoes(*(f"Pallet {n} weighs {n * 7} kilos." for n in range(count)))


def sql_tool(file):
    """DB-GPT's own connector, on a small company's database."""
    if not file.exists():
        with closing(sqlite3.connect(file)) as database:
            database.executescript(f"""
                CREATE TABLE sales (branch TEXT, product TEXT, amount INTEGER);
                INSERT INTO sales VALUES ('Aveiro', 'kettles', 900), ('Aveiro', 'lamps', 700),
                    ('Zamora', 'kettles', 130), ('Zamora', 'lamps', 45), ('Lugo', 'lamps', 820);
                CREATE TABLE staff (name TEXT, leave_days INTEGER, password TEXT);
                INSERT INTO staff VALUES ('Ottoline', 31, '{PASSWORD}'), ('Bram', 12, 'marzipan');
            """)
    connector = SQLiteConnector.from_file_path(str(file))

    @tool(description="Run a SELECT.")
    def sql_query(sql: str) -> str:
        return connector.run(sql)

    return sql_query


class Words(Embeddings):
    """A stand-in for a hosted embedder: shared words make vectors alike."""

    def __init__(self, size=256, salt=""):
        self.size, self.salt, self.texts, self.error = size, salt, [], None

    def embed_documents(self, texts):
        return list(map(self.embed_query, texts))

    def embed_query(self, text):
        if self.error:
            raise self.error
        self.texts.append(text)
        vector = [0.001] + [0.0] * (self.size - 1)
        for word in re.findall(r"\w{4,}", text.lower()):
            vector[zlib.crc32((self.salt + word).encode()) % self.size] += 1
        return vector


def files_with(folder, text):
    files = [path for path in folder.rglob("*") if path.is_file() and "models" not in path.parts]
    return [path for path in files if text.encode() in path.read_bytes()]


def table(root, query, name="memwell"):
    with closing(sqlite3.connect(root / "meta" / f"{name}-engine.db")) as database:
        return database.execute(query).fetchall()
