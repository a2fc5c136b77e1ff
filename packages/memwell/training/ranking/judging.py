"""What a scorer achieves on questions that it was not fitted on."""

from collections.abc import Iterator

import cases
from examples import HITS, Example

from memwell.recall.ranking.scorer import Scorer
from memwell.recall.search import rank


def measures(example: Example, scorer: Scorer) -> Iterator[tuple[str, float]]:
    """Yield each measure's name, and its value for this question."""
    matches = rank(example.candidates, scorer, HITS) if example.candidates else []
    hits, name = [match.n for match in matches], example.set
    if not example.evidence:
        yield f"nothing recalled: {name}, asked of {example.kind}", not hits
        return
    found = len(example.evidence.intersection(hits))
    yield f"evidence recall@{HITS}: {name}", found / len(example.evidence)
    yield f"first hit is evidence: {name}", bool(example.evidence.intersection(hits[:1]))
    if name == cases.STATEMENTS:
        yield f"evidence recall@3: {name}", bool(example.evidence.intersection(hits[:3]))
    yield f"emptied by the gate or the cut: {name}", not hits
    if name == cases.SMALL:
        yield f"other hits for a question: {name}", len(hits) - found
    for n, score in matches:
        band = min(int(score * 4), 3) / 4
        yield (
            f"hits that are evidence: score {band:.2f} to {band + 0.25:.2f}",
            n in example.evidence,
        )
