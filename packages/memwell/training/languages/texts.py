"""The texts that the maps are fitted on: English ones, and translations with their English."""

import random
import re
import sys
from pathlib import Path

TRAINING = Path(__file__).resolve().parents[1]
sys.path.append(str(TRAINING / "facts"))

import corpora  # noqa: E402

WIDELY_USED = "cmn jpn kor deu spa fra por rus ara".split()  # noqa: SIM905
OTHERS = "ita nld pol tur ukr vie ind hin tha heb pes swe ces ell ron hun fin dan".split()  # noqa: SIM905
PERSONA_LANGUAGES = ("fr", "id", "it", "ja", "ko", "zh")
_PAIRS_OF_OTHERS = 200
_LONGEST = 160
"""In characters. Longer texts cost more to read, and teach the maps no more."""
_SAMPLES = {
    "xpersona-en": 2500,
    "assistant-chats": 1500,
    "memora": 1200,
    "topical-chat": 1000,
    "realmem": 600,
    "arena-hard": 600,
    "oasst": 300,
    "beam": 500,
}


def tatoeba(folder: Path, language: str) -> list[tuple[str, str]]:
    """Return sentences in a language, each with its English."""
    sides = (folder / f"tatoeba/tatoeba.{language}-eng.{side}" for side in (language, "eng"))
    return list(zip(*(side.read_text("utf-8").strip().split("\n") for side in sides), strict=True))


def translations(folder: Path) -> list[tuple[str, str]]:
    pairs = [pair for language in WIDELY_USED for pair in tatoeba(folder, language)]
    pairs += [pair for language in OTHERS for pair in tatoeba(folder, language)[:_PAIRS_OF_OTHERS]]
    return [pair for pair in pairs if len(pair[1]) < _LONGEST]


def personas(folder: Path, language: str) -> list[str]:
    """Return the sentences in which XPersona's speakers describe themselves."""
    [path] = (folder / "xpersona").glob(f"{corpora.XPERSONA[language]}_*.json")
    return sorted({line for chat in corpora._json(path) for line in chat["persona"]})


def messages(folder: Path, corpus: str) -> list[str]:
    return [message.text for chat in corpora.load(folder, corpus).values() for message in chat]


def english(folder: Path) -> list[str]:
    """Return chat messages, statements about oneself, and questions about them."""
    rng = random.Random(0)
    texts = personas(folder, "en")
    for corpus, count in _SAMPLES.items():
        openings = sorted({text.strip().partition("\n")[0] for text in messages(folder, corpus)})
        short = [text for text in openings if 10 < len(text) < _LONGEST]
        texts += rng.sample(short, min(count, len(short)))
    tables = sorted(TRAINING.glob("facts/pairs/written-*.tsv"))
    rows = [line.split("\t") for table in tables for line in _lines(table)]
    texts += rng.sample(sorted({text for row in rows for text in row[-2:]}), 7000)
    for name in ("notes", "unrelated"):
        lines = _lines(TRAINING / f"ranking/data/{name}.txt")
        texts += [part for line in lines for part in line.replace(" + ", " | ").split(" | ")]
    return list(dict.fromkeys(texts))


def written_in_latin_letters() -> list[str]:
    """Return the model-written chats of the fact models, without their labels."""
    names = ("de", "es", "fr", "it", "nl", "pl", "pt")
    lines = (line for name in names for line in _lines(TRAINING / f"facts/chats/{name}.txt"))
    return [re.sub(r"^\w: |\[\[[^|]*\||]]", "", line) for line in lines]


def _lines(path: Path) -> list[str]:
    return [line for line in path.read_text("utf-8").split("\n") if line and line[0] != "#"]
