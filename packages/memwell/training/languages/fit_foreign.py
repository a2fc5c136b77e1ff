"""Fit the table that tells English from other languages: `python fit_foreign.py DATA_FOLDER`."""

import random
import re
import sys
import sysconfig
import unicodedata
from pathlib import Path

import numpy as np
import texts
import torch

from memwell.text import foreign

_LATIN = """deu spa fra por ita nld pol tur vie ind swe ces ron hun fin dan nob cat hrv slk slv est
    lit lvs tgl zsm afr sqi isl eus glg swh""".split()  # noqa: SIM905
_ENGLISH = ("xpersona-en", "topical-chat", "casino", "goemotions", "oasst", "realmem", "beam")
_STRINGS_OF_RARE_WORDS = 40_000
_SENTENCES_A_CORPUS = 12_000


def _sentences(messages: list[str]) -> list[list[str]]:
    found = (each.latin for text in messages for each in foreign.sentences(text[:3000].lower()))
    return [words[:30] for words in found if len(words) > 1]


def _without_accents(text: str) -> str:
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()


def examples(folder: Path) -> list[tuple[list[str], bool]]:
    rng = random.Random(0)
    pairs = [pair for language in _LATIN for pair in texts.tatoeba(folder, language)]
    others = [text for text, _ in pairs] + texts.written_in_latin_letters()
    for language in ("fr", "it", "id"):
        others += texts.messages(folder, f"xpersona-{language}")[:2500]
    others += map(_without_accents, others[::4])
    english = _sentences([text for _, text in pairs[::2]] + texts.english(folder))
    for corpus in _ENGLISH:
        found = _sentences(texts.messages(folder, corpus)[:20_000])
        english += rng.sample(found, min(len(found), _SENTENCES_A_CORPUS))
    # Code is English for our purpose. Python's own library stands for it.
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    english += _sentences([path.read_text("utf-8")[-3000:] for path in sources])
    # Commands and keywords are strings of rare words. Only a language's own marks may count.
    code = " ".join(path.read_text("utf-8") for path in sources).lower()
    rare = sorted(
        {*re.findall("[a-z]{3,12}", code), *(w for s in english for w in s if w.isascii())}
    )
    english += [rng.sample(rare, rng.randint(2, 5)) for _ in range(_STRINGS_OF_RARE_WORDS)]
    labelled = [(words, False) for words in english] + [(w, True) for w in _sentences(others)]
    # Queries are short, so parts of sentences are examples too.
    for words, label in labelled[::2]:
        start = rng.randrange(len(words) - 1)
        labelled.append((words[start : start + rng.randint(3, 4)], label))
    # Nor may a rare word or two make a foreign sentence English.
    for words in _sentences(others):
        if len(words) > 4:
            mixed = [rng.choice(rare) if len(w) > 4 and rng.random() < 0.5 else w for w in words]
            labelled.append((mixed, True))
    rng.shuffle(labelled)
    return labelled


def main() -> None:
    torch.set_num_threads(1)
    labelled = examples(Path(sys.argv[1]))
    rows = [foreign.buckets(words).astype(np.int64) for words, _ in labelled]
    labels = torch.tensor([float(label) for _, label in labelled])
    table = torch.zeros(2**foreign.BITS, 1, requires_grad=True)
    optimiser = torch.optim.AdamW([table], lr=0.05, weight_decay=0.01)
    for start in 3 * list(range(0, len(rows), 512)):
        batch = rows[start : start + 512]
        lengths = torch.tensor([len(row) for row in batch])
        places, offsets = torch.from_numpy(np.concatenate(batch)), lengths.cumsum(0) - lengths
        sums = torch.nn.functional.embedding_bag(places, table, offsets, mode="sum")[:, 0]
        odds, wanted = sums / lengths**0.5, labels[start : start + 512]
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(odds, wanted).backward()
        optimiser.step()
    (table.detach().numpy() * foreign.STEPS).round().clip(-127, 127).astype(np.int8).tofile(
        foreign.TABLE
    )


if __name__ == "__main__":
    main()
