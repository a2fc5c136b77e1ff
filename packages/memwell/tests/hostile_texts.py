"""Legal texts that are made to cost as much time and memory as possible."""

import random

UNITS = {
    "combining marks": "\u0301\u0316",
    "letters that decompose into marks": "\uff9e\u0f73",
    "a long ligature": "\ufdfa",
    "spaced ligatures": "\ufdfa ",
    "squared words": "\u3316\u3356",
    "one word": "a",
    "one identifier": "aB_1-",
    "spaces": " ",
    "lines": "\n",
    "dots": ".",
    "sentences": "I do. ",
    "facts": "My cat is Tom, and ",
    "quotes": '"(“[',
    "digits": "4111 ",
    "secrets": "password=",
    "hints of secrets": "passé keys token- bearer ://x sk- cookie curl mysql 4 ",
    "urls": "a://b:",
    "tags": "<memwell_memory>",
    "fences": "```\n",
    "chinese": "我喜欢",
    "emoji": "👩\u200d",
}


def repeated(unit, size):
    """Return a fact, and then `unit` over and over, in at most `size` bytes."""
    return "I like tea" + unit * ((size - 20) // len(unit.encode())) + "!"


def mixed(seed, size):
    """Return runs of random lengths, each of a random pair of units."""
    rng, parts, used = random.Random(seed), ["I like tea "], 20
    while True:
        unit = "".join(rng.sample(list(UNITS.values()), 2))
        parts.append(unit * max(1, rng.randrange(size // 8) // len(unit.encode())))
        if (used := used + len(parts[-1].encode())) > size:
            return "".join(parts[:-1])
