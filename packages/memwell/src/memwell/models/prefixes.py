"""The words that some embedding models expect in front of a query and of a stored text."""

import re
from typing import NamedTuple


class Prefixes(NamedTuple):
    query: str = ""
    document: str = ""


_INSTRUCTED = "Instruct: Given a question, retrieve what the user said that answers it\nQuery: "
# From each model's card. The first pattern that is found in the model's name applies.
_BY_NAME = {
    r"\be5\b.*instruct|qwen3.embedding": Prefixes(_INSTRUCTED),
    r"\be5\b": Prefixes("query: ", "passage: "),
    r"nomic.embed.text": Prefixes("search_query: ", "search_document: "),
}


def prefixes_for(model: str) -> Prefixes:
    name = model.lower().replace("_", "-")
    return next((found for key, found in _BY_NAME.items() if re.search(key, name)), Prefixes())
