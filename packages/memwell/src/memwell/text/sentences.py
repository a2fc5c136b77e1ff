"""Finding the sentences of a text's prose, leaving out its code, logs and tables."""

import re
from collections.abc import Iterator

from memwell.text.words import is_unspaced

Span = tuple[int, int]

_LINE = re.compile(r"[^\r\n\u2028\u2029]+")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})")
_MARKER = re.compile(r"\s*(?:[-*+•–—#]{1,6}\s+(?:\[[ xX]\]\s+)?|[•・]\s*|\(?\d{1,2}(?:[.)]\s+|、))")
# What a chat channel puts in front of a message: "[Mon 09:14] [Telegram] ".
_PREFIX = re.compile(r"(?:\[(?!REDACTED)[^\[\]\n]{1,80}\]:? +){1,4}")
_MACHINE_OPENING = re.compile(
    r"""\s*(?:
        \[?\d{2,4}[-/]\d\d[-/]\d\d[T\ ]\d\d:\d\d | \[?(?:\w{3}\ +\d+\ )?\d\d:\d\d:\d\d
      | \[?(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b | \d+(?:\.\d+){3}\ -
      | Traceback\ \( | File\ " | at\ [\w.$<>]+\ ?\( | [\w.]+(?:Error|Exception):
      | [|{}<].*[^.。]$ | \$\ | >>> | // | /\* | \#include | "\w+":
      | (?:def|class|function|func|fn)\ \w+\ ?[(:] | from\ [\w.]+\ import\  | import\ [\w.]+\s*$
      | (?:(?:const|let|var)\ )?[\w.\[\]]+\ ?[-+:]?=\ ?\S+\s*$
    )""",
    re.VERBOSE,
)
_SYNTAX = re.compile(r"[{}=<>|\\\t]|\w[(\[]|;\s*$")
_LETTER = re.compile(r"[^\W\d_]")
_STOP = re.compile(
    r"""(?<![.!?…])[.!?…؟।]++["'”’»)\]]*+(?=\s|$)
      | [。！？]++[」』”）]*+
      | (?<=[a-z]{3})[.!?](?=I\b|(?:My|We|Our)\ )
      | (?<=[^\x00-\xff])(?P<bare>[.!?]++)(?=[^\x00-\xff])""",
    re.VERBOSE,
)
_ABBREVIATION = re.compile(
    r"""(?:^|[\s(])(?:[A-HJ-Z]|(?:[^\W\d]{1,2}\.)+[^\W\d]|(?i:
        mr|mrs|ms|dr|dra|prof|st|mt|sr|sra|jr|vs|approx|dept|cf|incl|esp|mme|mlle|sig|dott
      | asst|assoc|adj|capt|col|gen|gov|sen|rep|rev|hon|pres|supt|univ|apt|fig|vol
      | bzw|ca|nr|ggf|evtl|ul|np|г|ул)
      | [B-DF-HJ-NP-TV-Z][b-df-hj-np-tv-xz]{1,3})\Z""",  # with no vowel, as Sgt or Blvd
    re.VERBOSE,
)
# These end a sentence only if a capital follows.
_WEAK_STOP = re.compile(r"(?i:\b(?:etc|inc|ltd|co|corp|ave|usw|[ap]\.m|u\.s|u\.k)|\.\.)\Z")
_ORDINAL = re.compile(r"\b(?:am|im|vom|zum|dem|den|der|die) \d{1,2}\Z")
_WRAPPED = range(60, 101)


def sentences(text: str) -> list[Span]:
    """Return the spans of the prose sentences, trimmed and in order."""
    return [span for start, end in _paragraphs(text) for span in _split(text, start, end)]


def trimmed(text: str, start: int, end: int) -> Span:
    piece = text[start:end]
    return start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip())


def _paragraphs(text: str) -> Iterator[Span]:
    """Yield lines of prose, joining those that an editor wrapped."""
    held: Span | None = None
    width = 0
    for start, end in _prose_lines(text):
        if held and width in _WRAPPED and _continues(text, held[1], start):
            held = held[0], end
        else:
            if held:
                yield held
            held = start, end
        width = end - start
    if held:
        yield held


def _continues(text: str, end: int, start: int) -> bool:
    return text[end:start] in ("\n", "\r\n") and text[start].islower() and text[end - 1] != ":"


def _prose_lines(text: str) -> Iterator[Span]:
    fence = ""
    for match in _LINE.finditer(text):
        line = match[0]
        if mark := _FENCE.match(line):
            if not fence and mark[1] not in line[mark.end() :]:
                fence = mark[1]
            elif mark[1].startswith(fence):
                fence = ""
        elif not fence:
            marker = (
                _MARKER.match(line) if match.start() else _PREFIX.match(line) or _MARKER.match(line)
            )
            if _is_machine(line[marker.end() :] if marker and marker.re is _PREFIX else line):
                continue
            start = match.start() + (marker.end() if marker else 0)
            if start < match.end():
                yield start, match.end()


def _is_machine(line: str) -> bool:
    is_indented = line.startswith(("    ", "\t"))
    return bool(_MACHINE_OPENING.match(line) or (is_indented and _SYNTAX.search(line)))


def _split(text: str, start: int, end: int) -> Iterator[Span]:
    stops = [stop.end() for stop in _STOP.finditer(text, start, end) if _ends(text, stop)]
    for stop in [*stops, end]:
        is_code = 14 * len(_SYNTAX.findall(text, start, stop)) > stop - start
        if _LETTER.search(text, start, stop) and not is_code:
            yield trimmed(text, start, stop)
        start = stop


def _ends(text: str, stop: re.Match[str]) -> bool:
    if stop["bare"]:
        return is_unspaced(text[stop.start() - 1]) and is_unspaced(text[stop.end()])
    if stop[0] not in (".", "...", "…"):
        return True
    before = text[max(0, stop.start() - 12) : stop.start()]
    if stop[0] != "." or _WEAK_STOP.search(before):
        return text[stop.end() : stop.end() + 3].lstrip()[:1].isupper()
    return not (_ABBREVIATION.search(before) or _ORDINAL.search(before))
