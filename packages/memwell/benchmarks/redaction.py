"""What redaction masks in real text, and what it costs.

    python benchmarks/redaction.py DATA

DATA holds `arena-hard/*.jsonl` and `realmem/assistant-chats.json`. Each changed line is printed,
since only reading it tells a secret from a false mask.
"""

import argparse
import json
import time
from pathlib import Path

from integrations_common.adapter import MASK, redact


def corpora(data: Path) -> dict[str, list[str]]:
    lines = [line for path in sorted(data.glob("arena-hard/*.jsonl")) for line in path.open("rb")]
    turns: list[str] = []
    json.loads(
        (data / "realmem/assistant-chats.json").read_bytes(),
        object_hook=lambda item: turns.append(item.get("content") or item.get("text") or ""),
    )
    return {
        "Arena-Hard": [json.loads(line)["prompt"] for line in lines],
        "assistant chats": [*filter(None, turns)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    for name, texts in corpora(parser.parse_args().data).items():
        masked = [redact(text) for text in texts]
        for before, after in zip(texts, masked, strict=True):
            kept = set(after.splitlines())
            for line in before.splitlines():
                if line not in kept:
                    print("   ", line.strip()[:200])
        start = time.process_time()
        for text in texts:
            redact(text)
        micros = 1e6 * (time.process_time() - start) / len(texts)
        masks = sum(text.count(MASK) for text in masked) - sum(text.count(MASK) for text in texts)
        size = sum(map(len, texts))
        print(f"{name}: {len(texts)} texts, {size} characters, {masks} masks, {micros:.0f} µs each")


if __name__ == "__main__":
    main()
