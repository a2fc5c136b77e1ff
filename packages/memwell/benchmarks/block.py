"""What the default prompt block holds, and what it costs.

    uv run python packages/memwell/benchmarks/block.py DATA_FOLDER

`histories.py` and `likings.py` say what the data folder holds. Each history is indexed once into
the cache folder; delete that folder after a change to indexing or to the fact layer.
"""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean, median

import click
import histories
import likings
from folders import FOLDER, cache_option
from measure import Warnings, figure, table, use_default_settings

from integrations_common import Memory, Turn

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_FEWEST_WORDS = 4
"""A shorter sentence, such as "Thanks so much!", may be in the block as part of another turn."""


@contextmanager
def stored(cache: Path, name: str, conversations: list[histories.Conversation]) -> Iterator[Memory]:
    """Open a history's store, and fill it unless an earlier run did."""
    memory = Memory("user", f"sqlite:///{cache / name}.db", on_error="raise", recall_timeout=600)
    for conversation in conversations[len(memory.conversations()) :]:
        memory.record([Turn(**vars(turn)) for turn in conversation.turns], conversation.id)
    memory.flush()
    memory.context("Warm up.")
    yield memory
    memory.backend.close()


def sentences_in(block: str, text: str, fewest_words: int = _FEWEST_WORDS) -> list[str]:
    """Return the whole sentences of a turn that a block shows."""
    sentences = [" ".join(each.split()) for each in _SENTENCE_END.split(text) if each.strip()]
    telling = [each for each in sentences if len(each.split()) >= fewest_words] or sentences
    return [each for each in telling if each.replace("<", "&lt;") in block]


def evidence(cache: Path, name: str, some: list[histories.History]) -> list[str]:
    recalled, loosely, shown, sizes, costs = [], [], [], [], []
    for history in some:
        texts = {turn.id: turn.text for each in history.conversations for turn in each.turns}
        with stored(cache, history.name, history.conversations) as memory:
            for question in history.questions:
                ids = {hit.turn_id for hit in memory.recall(question.text)}
                recalled.append(mean(id in ids for id in question.evidence))
                start = time.process_time()
                block = memory.context(question.text)
                costs.append(1000 * (time.process_time() - start))
                wanted = [texts[id] for id in question.evidence]
                loosely.append(mean(bool(sentences_in(block, text, 1)) for text in wanted))
                shown.append(mean(bool(sentences_in(block, text)) for text in wanted))
                sizes.append(len(block.encode()))
    scores = [f"{mean(each):.3f}" for each in (recalled, loosely, shown)]
    return [name, str(len(shown)), *scores, figure(mean(sizes)), figure(median(costs))]


def changes_of_mind(cache: Path, months: list[likings.Month]) -> list[str]:
    """A withdrawn liking misleads if the block names it, and shows none of what withdrew it."""

    def has_words_of(block: str, liking: likings.Liking) -> bool:
        return any(sentences_in(block, text) for text in liking.said)

    current, named, misleading = [], 0, 0
    for month in months:
        with stored(cache, month.name, month.conversations) as memory:
            for request in month.requests:
                block = memory.context(request.text)
                current += [has_words_of(block, liking) for liking in request.current]
                for liking in request.withdrawn:
                    if re.search(rf"\b{re.escape(liking.item)}\b", block, re.IGNORECASE):
                        named += 1
                        misleading += not has_words_of(block, liking)
    return ["Memora", f"{misleading} of {named}", f"{sum(current)} of {len(current)}"]


@click.command(help=__doc__)
@click.argument("data", type=FOLDER)
@click.option("--only", multiple=True, help="Measure only this set, such as BEAM. Repeatable.")
@cache_option
def main(data: Path, only: tuple[str, ...], cache: Path) -> None:
    use_default_settings()
    warnings = Warnings()
    (cache := cache / "block").mkdir(exist_ok=True)
    sets = {name: some for name, some in histories.load(data).items() if not only or name in only}
    head = ["", "Questions", "Recall@10", "Any sentence", "One of 4 words", "Bytes", "CPU ms"]
    click.echo(table(head, [evidence(cache, name, some) for name, some in sets.items()]))
    if (not only or "Memora" in only) and (months := list(likings.load(data))):
        head = ["", "Withdrawn, and shown without the withdrawal", "Current, and shown"]
        click.echo("\n" + table(head, [changes_of_mind(cache, months)]))
    warnings.check()


if __name__ == "__main__":
    main()
