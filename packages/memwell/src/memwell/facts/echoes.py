"""Finding the sentences of a reply that repeat a fact, as "Since you live in Porto" does."""

import re
import threading
from collections import defaultdict
from collections.abc import Iterator

from memwell.store import mentions
from memwell.store.cache import UserCache
from memwell.store.database import Transaction
from memwell.store.mentions import StoredMention
from memwell.store.users import User
from memwell.text.sentences import Span, sentences, trimmed
from memwell.text.words import analyse, content_words

_OF_YOU = re.compile(
    r"\byou(?: are|['’]re| have| live| work| use| like| prefer)\b"
    r"(.{1,80}?)(?:[,.;:!?]|\b(?:and|but|so)\b|$)",
    re.IGNORECASE,
)
_ADDRESSED = re.compile(r"\byour?\b", re.IGNORECASE)
_LONGEST, _OPENING, _CLUES = 2000, 5, 3
_NEARLY_ALL = 0.8
_BYTES_A_FACT = 600

Terms = frozenset[int]


class Wording:
    """One fact's words, for finding their echoes when it is forgotten or withheld."""

    def __init__(self, text: str) -> None:
        self._terms = frozenset(analyse(text[:_LONGEST]).terms)
        self._openings = _openings(text[:_LONGEST])
        self.clues = sorted(self._openings, key=len)[-_CLUES:]
        """Nearly every echo holds one of these strings, in lower case."""

    def repeats(self, text: str, is_reply: bool, loosely: bool) -> list[Span]:
        """Return the sentences that repeat the fact. A reply to the fact itself needs less."""
        lines = sentences(text) or [trimmed(text, 0, len(text))]
        return [(a, b) for a, b in lines if self._repeated(text[a:b], is_reply, loosely)]

    def _repeated(self, sentence: str, is_reply: bool, loosely: bool) -> bool:
        if is_reply and (shared := len(self._openings & _openings(sentence))):
            most = shared > 1 and 2 * shared >= len(self._openings)
            if (
                loosely
                or most
                or (_ADDRESSED.search(sentence) and 2 * shared >= len(self._openings))
            ):
                return True
        said = analyse(sentence).terms
        places = [place for place, term in enumerate(said) if term in self._terms]
        claims = _claims(sentence) if places else []
        return any(_is_echo(self._terms, said, place, claims) for place in places)


class Echoes:
    """One user's superseded facts, under each term that the update did not keep."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._seq = self._latest_end = self.nbytes = 0
        self._by_term: defaultdict[int, dict[Terms, str]] = defaultdict(dict)

    def catch_up(self, tx: Transaction, user: User) -> None:
        with self._lock:
            if user.facts_seq <= self._seq:
                return
            for fact, ended_at, text, update in mentions.ended_since(tx, user.owner, self._seq):
                terms = frozenset(analyse(text).terms)
                for term in terms.difference(analyse(update or "").terms) or terms:
                    self._by_term[term][terms] = fact
                self._latest_end = max(self._latest_end, ended_at)
                self.nbytes += _BYTES_A_FACT
            self._seq = user.facts_seq

    def within(
        self, tx: Transaction, owner: str, text: str, at: int
    ) -> Iterator[tuple[str, StoredMention]]:
        """Yield each sentence that repeats a fact which ended after `at`, with that fact."""
        if not self._by_term or at > self._latest_end or not self._repeated(text):
            return
        for start, end in sentences(text):
            for fact in self._repeated(text[start:end]):
                # The store has the last word: turns that arrive late can move a fact's end.
                if span := mentions.ended_after(tx, owner, fact, at):
                    yield text[start:end], span
                    break

    def _repeated(self, text: str) -> list[str]:
        said = analyse(text).terms
        with self._lock:
            touched = [
                (place, terms, fact)
                for place, term in enumerate(said)
                for terms, fact in self._by_term.get(term, {}).items()
            ]
        claims = _claims(text) if touched else []
        return [fact for place, terms, fact in touched if _is_echo(terms, said, place, claims)]


def _openings(text: str) -> set[str]:
    """Return how each word starts, which joins "pregnant" and "pregnancy" as no stemmer does."""
    return {word.lower()[: min(len(stem), _OPENING)] for word, stem in content_words(text)}


def _claims(text: str) -> list[set[int]]:
    return [set(analyse(claim).terms) for claim in _OF_YOU.findall(text)]


def _is_echo(terms: Terms, said: list[int], place: int, claims: list[set[int]]) -> bool:
    return _in_full(terms, said, place) or any(_is_gist(terms, c, said[place]) for c in claims)


def _in_full(terms: Terms, said: list[int], place: int) -> bool:
    """One word is in too many replies: "a vegetarian recipe" says nothing of the user."""
    around = said[max(place - len(terms) + 1, 0) : place + len(terms)]
    return len(terms.intersection(around)) >= max(_NEARLY_ALL * len(terms), 2)


def _is_gist(terms: Terms, claim: set[int], gone: int) -> bool:
    """Say whether a claim is the fact in short, as "you live in Ghent" is of a move there."""
    return gone in claim and claim <= terms and 2 * len(claim) >= len(terms)


def echoes_of(cache: UserCache, tx: Transaction, user: User) -> Echoes:
    """Return the user's ended facts as of this transaction."""
    stamp = (user.epoch, user.forgot_seq)
    found = cache.derived(user.owner, "echoes", stamp, Echoes, lambda echoes: echoes.nbytes)
    found.catch_up(tx, user)
    return found
