"""Pairs made from the frames of `slots.toml`, so that the plainest updates work for any value."""

import random
import tomllib
from collections.abc import Iterator
from zoneinfo import available_timezones

from examples import HERE, table

from memwell.text.words import is_unspaced

_PEOPLE = [
    "My sister",
    "My brother",
    "My dentist",
    "My mum",
    "Lena",
    "Tom",
    "Priya",
    "Omar",
    "My friend Jo",
    "She",
    "He",
]
_CONTINENTS = ("Europe/", "Asia/", "Africa/", "Australia/")
_THINGS = ["bike", "car", "van", "kayak", "front door", "laptop", "tent"]


def moves(count: int) -> Iterator[tuple[str, str, str]]:
    """Yield a home in another language, a move away from it, and news that is no such move.

    In `moves.tsv`, a place has two forms where the language declines it.
    """
    rng = random.Random(0)
    for row in rng.choices(table(HERE / "moves.tsv"), k=count):
        homes, *later, places = (cell.split("|") for cell in row)
        old, new = (place.split("/") for place in rng.sample(places, 2))
        stop = rng.choice(("", "." if not is_unspaced(old[0][0]) else "。"))
        moved, other = (
            frame.format(new[0 if "живу" in frame else -1]) + stop
            for frame in map(rng.choice, later)
        )
        yield rng.choice(homes).format(old[0]) + stop, moved, other


def slotted(count: int) -> Iterator[tuple[str, str, str]]:
    """Yield (label, older, newer)."""
    rng = random.Random(0)
    slots = tomllib.loads((HERE / "slots.toml").read_text("utf-8"))
    cities = sorted(
        zone.split("/")[-1] for zone in available_timezones() if zone.startswith(_CONTINENTS)
    )
    slots["home"]["values"] += ", " + ", ".join(cities).replace("_", " ")
    slots["home, again"] = slots["home"]
    frames = [
        (slot, label, frame)
        for slot in slots.values()
        for label in ("states", "ends", "link", "none", "back")
        for frame in slot.get(label, ())
    ]
    for slot, label, frame in rng.choices(frames, k=count):
        a, b, c = rng.sample(slot["values"].split(", "), 3)
        a, _, wider = a.partition("|")
        who, same = rng.sample(_PEOPLE[:-2], 2)
        thing, other = rng.sample(_THINGS, 2)
        if frame.startswith("{who} ") and "{same}" not in slot["states"][0]:
            who = rng.choice(_PEOPLE)
        names = {"a": a, "b": b, "c": c, "wider": wider}
        names |= {"who": who, "same": same, "thing": thing, "other": other}
        if label == "states":
            if "{}" not in frame or wider or slot is slots["job_and_employer"]:
                continue
            label = "none link" if slot.get("many") else "ends"
        texts = [rng.choice(slot["states"]).format(a, **names), frame.format(b, **names)]
        if wider and rng.random() < 0.5:
            texts.reverse()
        yield label, *(text + "." if rng.random() < 0.6 else text.lower() for text in texts)
