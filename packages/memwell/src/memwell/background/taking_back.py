"""Working out which words "off the record", "just kidding" or "forget my divorce" are about."""

from collections.abc import Iterator
from dataclasses import dataclass

from memwell.edits.hiding import covering, echo_of
from memwell.facts.distilling import Before, Distilled, mark
from memwell.facts.echoes import Wording
from memwell.facts.extract.statements import Request
from memwell.facts.relate.judging import Judge
from memwell.facts.relate.known import KnownFacts
from memwell.facts.relate.similar import traits_of
from memwell.store import entries, mentions
from memwell.store.database import Transaction
from memwell.store.entries import Stored
from memwell.store.mentions import HOLDS, WITHHELD, StoredMention, speaker_of
from memwell.text.sentences import sentences

_FACTS_COMPARED, _SENTENCES_COMPARED = 8, 40
_MOST_REQUESTS = 5
_BARE_WORDS = 4
"""With fewer words than this around it, a request is all that its turn says."""


@dataclass(frozen=True, slots=True)
class TakingBack:
    """One turn that asks to take something back. All earlier turns are already distilled."""

    tx: Transaction
    owner: str
    entry: Stored
    distilled: Distilled
    before: Before
    facts: KnownFacts
    judge: Judge

    def words(self) -> list[StoredMention]:
        """Return the mentions that withhold those words. A person's correction outranks this."""
        found = []
        for request in self.distilled.requests[:_MOST_REQUESTS]:
            targets = self._secret(request) if request.act == "secret" else self._earlier(request)
            found += [self._signed(span) for span in targets if not self._is_spared(span)]
            # The request itself often names what it takes back.
            if request.act != "secret" and (named := [s for s in found if s.status == WITHHELD]):
                found.append(echo_of(named[0].fact, self.entry, request.start, request.end))
        return found

    def _is_spared(self, span: StoredMention) -> bool:
        return span.spared_until is not None and self.entry.at <= span.spared_until

    def _signed(self, span: StoredMention) -> StoredMention:
        """Note which turn asked, for the LLM's check. What two turns ask for stays withheld."""
        is_first = span.withheld_by in (None, self.entry.n)
        return span._replace(withheld_by=self.entry.n if is_first else mentions.FINAL)

    def _secret(self, request: Request) -> list[StoredMention]:
        text, spans = self.entry.text, self.distilled.spans
        if not spans and request.end and _is_bare(text[: request.start] + text[request.end :]):
            return [mark(self.entry, 0, len(text), "secret")]  # the secret comes in the next turn
        follows = any(span.status == HOLDS and span.start >= request.end for span in spans)
        opening = max((a for a, _ in sentences(text) if a <= request.start), default=0)
        return covering(self.entry, spans, opening if follows else 0, len(text))

    def _earlier(self, request: Request) -> list[StoredMention]:
        text, last = self.entry.text, self.before.own
        if request.act == "undo":
            said = [
                s for s in self.distilled.spans if s.status == HOLDS and s.finish <= request.start
            ]
            if said:
                return covering(self.entry, said, said[-1].start, request.start)
            if not _is_bare(text[: request.start]):
                return covering(self.entry, self.distilled.spans, 0, request.start)
            # Facts-only mode keeps nothing of a turn with no fact, so `last` may be an older one.
            if (
                last
                and last.text.strip()
                and (last.kind == "turn" or last.place + 1 == self.entry.place)
            ):
                return covering(last, self.before.spans, 0, len(last.text))
        named = list(self._named(text[request.start : request.end]))
        return named or (list(self._named(text)) if request.end - request.start < len(text) else [])

    def _named(self, request: str) -> Iterator[StoredMention]:
        """Yield the speaker's earlier facts and sentences that the request is about."""
        asked = mentions.span_of(self.entry, 0, 0)._replace(
            text=request, traits=traits_of(self.judge.read(request).vector)
        )
        # A namespace's readers also see what has no namespace, so they can take that back too.
        askers = list(dict.fromkeys((asked, asked._replace(namespace=None))))
        for fact in (f for asker in askers for f in self.facts.near(asker, _FACTS_COMPARED)):
            if fact.first_at <= asked.at and self.judge.takes_back(fact.claim.text, request):
                stated = mentions.of_fact(self.tx, self.owner, fact.id)
                yield from (span._replace(status=WITHHELD) for span in stated)
        for span in self.distilled.spans:
            if (
                span.status == HOLDS
                and span.text not in request
                and self.judge.takes_back(span.text, request)
                and span.finish <= self.entry.text.find(request)
            ):
                yield span._replace(status=WITHHELD)
        for entry, start, end in list(self._sentences(asked))[-_SENTENCES_COMPARED:]:
            if self.judge.takes_back(entry.text[start:end], request):
                spans = mentions.by_entry(self.tx, self.owner, [entry.n], every=True)[entry.n]
                if not any(span.start < end and start < span.finish for span in spans):
                    yield from covering(entry, spans, start, end)

    def _sentences(self, asked: StoredMention) -> Iterator[tuple[Stored, int, int]]:
        clues = [clue for clue in Wording(asked.text).clues if clue not in _OF_THE_REQUEST]
        for entry in entries.containing(self.tx, self.owner, clues, by_user=True):
            own = (speaker_of(asked), speaker_of(asked._replace(namespace=None)))
            is_own = speaker_of(mentions.span_of(entry, 0, 0)) in own
            if is_own and (entry.at, entry.n) < (asked.at, asked.n):
                for start, end in sentences(entry.text):
                    if any(clue in entry.text[start:end].lower() for clue in clues):
                        yield entry, start, end


_OF_THE_REQUEST = frozenset(("forge", "pleas", "remem", "delet", "memor", "menti", "earli"))


def _is_bare(text: str) -> bool:
    return len(text.split()) < _BARE_WORDS and len(text.encode()) < 6 * _BARE_WORDS
