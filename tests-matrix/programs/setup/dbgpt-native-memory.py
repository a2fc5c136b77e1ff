"""The `llm` that the README leaves to its reader. DB-GPT installs no vendor's client."""

import os

import httpx
from dbgpt.core import LLMClient, ModelMetadata, ModelOutput


class Client(LLMClient):
    async def generate(self, request, message_converter=None):
        body = {"model": request.model, "messages": request.to_common_messages()}
        reply = httpx.post(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", json=body)
        return ModelOutput(error_code=0, text=reply.json()["choices"][0]["message"]["content"])

    async def generate_stream(self, request, message_converter=None):
        yield await self.generate(request)

    async def models(self):
        return [ModelMetadata(model="stand-in")]

    async def count_token(self, model, prompt):
        return len(prompt) // 4


llm = Client()
