"""What a fact can be about, and what else a person's words can do to their memory."""

from typing import Literal, get_args

Kind = Literal[
    "name",
    "language",
    "home",
    "work",
    "household",
    "health",
    "diet",
    "rule",
    "guard",
    "convention",
    "project",
    "pet",
    "people",
    "like",
    "self",
]
"""`guard` is a rule whose breach does harm. `convention` is a rule for one project."""

Act = Literal["secret", "undo", "forget", "pretend", "real"]
"""In order: "off the record", "just kidding", "forget what I said about X", and the start and the
end of a role play."""

KINDS: tuple[Kind, ...] = get_args(Kind)
ACTS: tuple[Act, ...] = get_args(Act)
LABELS = ("none", *KINDS, *ACTS)
"""The order of the tagger's outputs."""

CATEGORIES: dict[str, str] = {
    **dict.fromkeys(("name", "language", "home", "health", "self"), "identity"),
    **dict.fromkeys(("household", "pet", "people"), "people"),
    **dict.fromkeys(("work", "project"), "work"),
    **dict.fromkeys(("diet", "like"), "preference"),
    **dict.fromkeys(("rule", "guard", "convention"), "instruction"),
}
"""The coarser `Fact.category` of each kind."""

PERSONA: tuple[Kind, ...] = (
    "name",
    "health",
    "guard",
    "language",
    "diet",
    "home",
    "work",
    "household",
    "rule",
    "pet",
)
"""The kinds that belong in every prompt, most important first."""

RELATIONS = ("none", "link", "same", "ends", "back")
"""What a newer statement does to an older one, in the order of the pair model's outputs."""
