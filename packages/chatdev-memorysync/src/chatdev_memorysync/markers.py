"""The markers of ChatDev's memory block, which recalled text must not forge or be learned from."""

import re

_OPEN, _CLOSE = "===== Related Memories =====", "===== End of Memory ====="
_BLOCK = re.compile(rf"{_OPEN}(?:(?!{_OPEN}|{_CLOSE}).)*+{_CLOSE}", re.DOTALL)
# Three signs alone are left as they are: ChatDev's users write JavaScript.
_RULE = re.compile(r"={4,}|===(?= ?(?:INPUT FROM|Related Memories|End of Memory))", re.IGNORECASE)


def without_blocks(text: str) -> str:
    return _BLOCK.sub("", text).strip()


def defused(line: str) -> str:
    return _RULE.sub("==", line)
