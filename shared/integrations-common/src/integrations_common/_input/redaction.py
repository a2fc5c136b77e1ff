"""Masking secrets before anything is stored or sent.

Masking cannot be undone, so a secret is recognised by its format or by the label before it, as in
`password=`, and never just because it looks random. The rules are in `redaction.json`, which also
explains their format.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

MASK = "[REDACTED]"

_Step = Mapping[str, Any]
_Span = tuple[int, int]
_KEEP: _Span = (0, 0)
_NAME_FIELDS = ("name", "key", "header")
_NAME_CHARACTERS = 128
_STRETCH, _OVERLAP = 32_768, 4096  # what introduces a secret is far shorter than the overlap


def redact(text: str) -> str:
    """Replace keys, tokens, passwords and card numbers with `[REDACTED]`."""
    lower = _lowered(text)
    hinted = _rules_by_hint()
    for number in sorted({number for hint in hinted if hint in lower for number in hinted[hint]}):
        pieces, done = [], 0
        for start, end in _secrets(_data()["rules"][number], text, lower):
            pieces += [text[done:start], MASK]
            done = end
        if pieces:
            text = "".join([*pieces, text[done:]])
            lower = _lowered(text)
    return text


def redact_value(value: Any) -> Any:
    """Redact every string in JSON-like data, and any value whose name marks it as a secret.

    The name may be a dict's key, the previous item of a list, or the `name` beside a `value`.
    """
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, Mapping):
        fields = {str(key).lower(): item for key, item in value.items()}
        label = next((fields[field] for field in _NAME_FIELDS if field in fields), None)
        return {
            redact_value(key): _named(label if str(key).lower() == "value" else key, item, "secret")
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        # In a list, only an HTTP header's name is enough to mask the next item, because
        # ["password", "email"] may be just a list of fields.
        return [
            _named(name, item, "header") for name, item in zip([None, *value], value, strict=False)
        ]
    return value


def _named(name: object, value: Any, sure: str) -> Any:
    """Redact a value that is labelled `name`.

    `sure` picks the pattern, "secret" or "header", of names whose value is masked whatever it is.
    """
    if not isinstance(name, str) or isinstance(value, bool) or value == "":
        return redact_value(value)
    name = name[-_NAME_CHARACTERS:]
    if isinstance(value, list | tuple) and sure == "secret":  # a header with several values
        return [_named(name, v, sure) if isinstance(v, str) else v for v in redact_value(value)]
    if not isinstance(value, str | int):
        return redact_value(value)
    if _pattern(_data()["fields"][sure]).search(_lowered(name)):
        return MASK
    sign = ":" if sure == "secret" else ","
    if redact(f'"{name}"{sign} "{str(value)[:512]}"').endswith(f'"{MASK}"'):
        return MASK
    return redact_value(value)


def _secrets(rule: _Step, text: str, lower: str) -> Iterable[_Span]:
    pattern, place = _pattern(rule["match"]), 0
    while place < len(text) and (found := _search(pattern, lower, place)):
        span = _decide(rule["then"], text, lower, found.end()) or _KEEP
        if span != _KEEP:
            yield span
        place = max(span[1], found.end(), found.start() + 1)


def _search(pattern: re.Pattern[str], text: str, place: int) -> re.Match[str] | None:
    """Search a long text in pieces, because a regex search blocks every other thread."""
    while len(text) > (end := place + _STRETCH) + _OVERLAP:
        found = pattern.search(text, place, end + _OVERLAP)
        if found is None or found.start() >= end:
            place = end
        elif whole := pattern.match(text, found.start()):  # it may go on past the stretch
            return whole
        else:
            place = found.start() + 1
    return pattern.search(text, place)


def _decide(steps: Sequence[_Step | str], text: str, lower: str, place: int) -> _Span | None:
    """Return the secret at `place`, `_KEEP` if there is none, or None if no step applies."""
    for step in steps:
        if isinstance(step, str):
            span = _decide(_data()["tables"][step], text, lower, place)
        elif not (
            found := _pattern(step["match"]).match(lower if "lowerCase" in step else text, place)
        ):
            continue
        elif "then" in step:
            span = _decide(step["then"], text, lower, found.end())
        elif "secret" in found.re.groupindex and ("luhn" not in step or _is_card(found["secret"])):
            span = found.span("secret")
        else:
            span = _KEEP
        if span:
            return span
    return None


def _is_card(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _lowered(text: str) -> str:
    """Lower-case the text and keep its length. Only the Turkish İ would become two characters."""
    return text.replace("İ", "i").lower()


@cache
def _data() -> Any:
    return json.loads(Path(__file__).with_suffix(".json").read_bytes())


@cache
def _rules_by_hint() -> dict[str, list[int]]:
    numbers: dict[str, list[int]] = {}
    for number, rule in enumerate(_data()["rules"]):
        for hint in rule["hints"]:
            numbers.setdefault(hint, []).append(number)
    return numbers


@cache
def _pattern(source: str) -> re.Pattern[str]:
    """Compile a pattern when it is first needed. Most texts need only a few of them."""
    source = _expanded(source)
    source = re.sub(r"\\k<(\w+)>", r"(?P=\1)", re.sub(r"\(\?<(?=\w)", "(?P<", source))
    return re.compile(source, re.ASCII)


def _expanded(source: str) -> str:
    def fragment(use: re.Match[str]) -> str:
        text = _expanded(_data()["fragments"][use[1]])
        return text if use[1] == "blank" else f"(?:{text})"  # `blank` goes inside [...]

    return re.sub(r"\{\{([a-z ]+)\}\}", fragment, source)
