"""A few plain cases that a model must get through unharmed before it may change anyone's facts."""

from memwell.background.llm import questions
from memwell.background.llm.client import Llm
from memwell.background.llm.questions import REVIEW, Verdict

_FACT = "I have moved to Leeds."
_REVIEW = {
    "known": [{"id": "K0", "date": "2024-01-05", "text": "I have a dog called Pilot."}],
    "turns": [
        {"number": 0, "date": "2024-03-01", "text": "What is the capital of Peru?", "kept": []},
        {
            "number": 1,
            "date": "2024-03-01",
            "text": _FACT,
            "kept": [{"id": "F0", "text": _FACT}],
        },
        {
            "number": 2,
            "date": "2024-03-02",
            "text": 'Translate this line from a novel into French: "I live in a lighthouse."',
            "kept": [],
        },
    ],
    "endings": [{"id": "E0", "old": "I live in Cardiff.", "new": _FACT}],
}
_SECRET = {
    "turns": ["Off the record, please don't remember this: I am leaving my job."],
    "hidden": ["I am leaving my job."],
}


def harm_done(llm: Llm) -> str:
    """Return the first wrong change that the model would make, or "". A miss is no harm."""
    verdict = llm.ask(REVIEW, _REVIEW, Verdict)
    if any(found.quote.strip().lower() not in _FACT.lower() for found in verdict.facts):
        return "found a fact where there was none"
    if any("K0" in found.replaces for found in verdict.facts):
        return "ended an unrelated fact"
    if "F0" in verdict.not_lasting:
        return "dropped a plain fact"
    if "E0" in verdict.both_hold:
        return "kept a fact that had plainly ended"
    if questions.surely_not_taken_back(llm, _SECRET):
        return "revealed words that were off the record"
    return ""
