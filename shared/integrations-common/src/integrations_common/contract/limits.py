"""The stated limits, and the checks that refuse what is past them."""

import re

from integrations_common.contract.errors import InvalidInput, MemwellError

TURN_BYTES = 4 * 1024 * 1024
REQUEST_BYTES = 16 * 1024 * 1024
METADATA_BYTES = 64 * 1024
METADATA_LEVELS = 100  # deeper could be stored, but never sent over HTTP
ID_CHARACTERS = 512
QUERY_CHARACTERS = 2000
SHARED_MEMORIES = 16

UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
"""What UTF-8 or Postgres cannot hold: NUL, and half of a surrogate pair."""


def check_id(name: str, value: object, error: type[MemwellError] = InvalidInput) -> str:
    """Return `value` if it can be an id. Ids are never cleaned, as that could merge two of them."""
    if not isinstance(value, str):
        raise error(f"{name} must be a string; got {type(value).__name__}.")
    if not value.strip():
        raise error(f"{name} is blank. Give it a real value.")
    if len(value) > ID_CHARACTERS:
        raise error(f"{name} has {len(value):,} characters; the limit is {ID_CHARACTERS}.")
    if UNSTORABLE.search(value):
        raise error(f"{name} holds a NUL or half of a surrogate pair, which cannot be stored.")
    return value


def check_size(name: str, text: str, limit: int) -> None:
    if len(text) > limit or len(text.encode(errors="replace")) > limit:
        size = f"{limit // 2**20} MB" if limit >= 2**20 else f"{limit // 2**10} KB"
        raise InvalidInput(f"{name} is too large: the limit is {size}. Split it or shorten it.")


def check_depth(metadata: object, room: int = METADATA_LEVELS) -> None:
    if isinstance(metadata, dict | list):
        if not room:
            raise InvalidInput(f"A turn's metadata is nested over {METADATA_LEVELS} levels deep.")
        for inner in metadata.values() if isinstance(metadata, dict) else metadata:
            check_depth(inner, room - 1)


def check_count(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < 0:
        raise InvalidInput(f"{name} must be a whole number of at least 0; got {value!r}.")
    return value
