"""Count tokens by length: CAMEL's own counter downloads a vocabulary from OpenAI."""

from camel.models import OpenAIModel
from camel.utils import BaseTokenCounter


class ByLength(BaseTokenCounter):
    def count_tokens_from_messages(self, messages):
        return len(str(messages)) // 4

    def encode(self, text):
        return list(map(ord, text))

    def decode(self, token_ids):
        return "".join(map(chr, token_ids))


OpenAIModel.token_counter = ByLength()
