"""Masking secrets before anything is stored or sent.

It cannot be undone, so only known formats and explicit assignments match, never entropy alone.
"""

import re
from collections.abc import Mapping
from typing import Any

MASK = "[REDACTED]"

_KEY_FORMATS = (
    r"sk-(?=[\w-]{0,200}[A-Z0-9])(?:[a-z0-9]{2,8}-){0,3}(?:\w{20}|(?=[\w-]{40})[\w-]*?[A-Z])[\w-]*",
    r"[sr]k_(?:live|test)_\w{16,}",
    r"whsec_\w{24,}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"gh[pousr]_[A-Za-z0-9]{30,}",
    r"github_pat_\w{22,}",
    r"glpat-[\w-]{20,}",
    r"xox[abeprs]-[\w-]{10,}",
    r"AIza[\w-]{35}",
    r"ya29\.[\w-]{20,}",
    r"(?:hf|npm|gsk)_[A-Za-z0-9]{30,}",
    r"xai-[A-Za-z0-9]{30,}",
    r"pypi-AgE[\w-]{40,}",
    r"SG\.[\w-]{16,}+\.[\w-]{16,}",
    r"memwell_[A-Za-z0-9]{40,}",
    r"eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]*",
)
_KEY = re.compile(rf"(?:(?<![\w-])|(?<=\\[nrt]))(?:{'|'.join(_KEY_FORMATS)})", re.ASCII)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:(?!-----).)*+-----END [A-Z ]{0,40}-----|(?:(?:\s|\\n)*+[A-Za-z0-9+/=]{16,})*)",
    re.DOTALL,
)
_IN_URL = re.compile(r"(://[^\s:/@]{0,256}:)(?!\d+/|\$\{)[^\s/]{1,256}(?=@[\w\[])")
_IN_HEADER = re.compile(
    r"((?:authorization\\?[\"']?\s{0,3}[:=]\s{0,3}\\?[\"']?(?:basic|token)|\bbearer) )"
    r"(?=[a-z._~+/-]{0,256}[\d=]|[a-z]{24})[\w.~+/-]{12,}=*",
    re.IGNORECASE | re.ASCII,
)

_PASSWORD = (
    r"pass(?:word|wd|phrase|code|wort)|(?<=_)(?-i:PASS)|(?<![a-z])pwd"
    r"|mot de passe|contraseña|senha|пароль"
    r"|密码|密碼|パスワード"
)
_CREDENTIAL = (
    r"(?:api|access|secret|private)[ _-]?key|client[_-]?secret"
    r"|(?:access|auth|api|refresh|session|bot)[ _-]?token"
)
_NAME = rf"(?P<sure>{_PASSWORD}|{_CREDENTIAL})|secret|token"
_SECRET_NAME = re.compile(rf"(?:{_NAME}|(?P<header>authorization))$", re.IGNORECASE)
_ASSIGNMENT = re.compile(
    rf"(?P<flag>--|<)?(?:{_NAME})\\?[\"'`*]{{0,2}}"
    r"(?:[ \t]{0,8}(?P<sign>:=|=>|=(?!=)|[:：])|(?(flag)[ >]|(?!))"
    r"|(?: (?:for|of|to|on)(?: [\w.@'-]{1,40}){1,3}?)? (?:is|was|ist|est|es|é)(?: now)?[: ]"
    r"| to |[是为は])[ \t]{0,8}"
    # The value is only looked at, so that one that is no secret is searched in its turn.
    r"(?=(?P<quote>\\?[\"'`])(?P<quoted>[^\n]{0,512}?)(?P=quote)"
    r"|[“‘](?P<curly>[^\n”’]{0,512})[”’]"
    r"|(?P<bare>(?![\"'`\\])(?:(?!</|\\n|\",)[!-~À-ɏЀ-ӿ]){1,512}))",
    re.IGNORECASE,
)
_TEMPLATE = re.compile(
    r"\$\{.*|\$[A-Z_]+|\{\{?[\w .]*\}?\}?|<[\w -]*>?|%\(\w+\)?s?|%s|\*+|\[REDACTED\]?.*"
    r"|(?i:none|null|nil|true|false"
    r"|str|string|bytes|secretstr|password|token|api_?key|yes|no)"
)
# Code that names a secret without giving it, a structure, a path, or "30-minute".
_CODE = re.compile(
    r"[a-z_][a-z_.]*[(\[].*|[A-Z][A-Za-z]+\(.*|[a-z_]+(?:\.[A-Za-z_]+)+|[A-Z]+(?:_[A-Z]+)+"
    r"|[{\[].*|/(?:[\w.-]+/)+[\w.-]*|\d+-[a-z]+"
)
_NOT_A_WORD = re.compile(r"[\d!@#$%^&*_+=~]|[a-z][A-Z]|\w\.\w")

_DIGITS = re.compile(
    r"(?<![\w.-])(?:[2-6]\d{13,18}|[2-6]\d{3}([ \xa0\u202f-])"
    r"(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5}))"
    r"(?!\w|[.-]\w)",
    re.ASCII,
)
_ISSUED = re.compile(
    r"4\d{15}|(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}|3[47]\d{13}"
    r"|(?:6011|65\d\d|64[4-9]\d|62\d\d|35[2-8]\d)\d{12}|3(?:0[0-5]|[68]\d)\d{11}"
)
# Most text has none of these, and a substring test is far cheaper than the patterns.
_ASSIGNMENT_HINTS = ("pass", "pwd", "key", "secret", "token", "senha", "contrase")


def redact(text: str) -> str:
    """Replace keys, tokens, passwords and card numbers with `[REDACTED]`."""
    lower = text.lower()
    if "-----begin" in lower:
        text = _PRIVATE_KEY.sub(MASK, text)
    if "://" in text:
        text = _IN_URL.sub(rf"\1{MASK}", text)
    if "bearer" in lower or "authorization" in lower:
        text = _IN_HEADER.sub(rf"\1{MASK}", text)
    text = _DIGITS.sub(_mask_card, _KEY.sub(MASK, text))
    if not text.isascii() or any(hint in lower for hint in _ASSIGNMENT_HINTS):
        text = _mask_assignments(text)
    return text


def redact_value(value: Any) -> Any:
    """Redact every string in JSON-like data, and whatever is filed under a secret's name."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, Mapping):
        return {
            redact_value(key): MASK if _names_secret(key, item) else redact_value(item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [redact_value(item) for item in value]
    return value


def _names_secret(key: object, value: object) -> bool:
    name = _SECRET_NAME.search(key) if isinstance(key, str) else None
    if name is None or isinstance(value, bool) or not isinstance(value, str | int) or value == "":
        return False
    return bool(name["sure"] or name["header"]) or _looks_random(str(value))


def _looks_random(value: str) -> bool:
    return (
        len(value) >= 8 and " " not in value and bool(re.search(r"\d|(?:[a-z][A-Z].*){2}", value))
    )


def _mask_assignments(text: str) -> str:
    pieces, done = [], 0
    for match in _ASSIGNMENT.finditer(text):
        group = next(name for name in ("quoted", "curly", "bare") if match[name] is not None)
        value = match[group] if group != "bare" else _unpunctuated(match[group])
        start = match.start(group)
        if start >= done and _is_secret(match, value):
            pieces += [text[done:start], MASK]
            done = start + len(value)
    return "".join([*pieces, text[done:]])


def _unpunctuated(value: str) -> str:
    """Take off what belongs to the sentence or the code around a value."""
    closers = "".join(pair[1] for pair in ("()", "[]", "{}") if pair[0] not in value)
    return value.rstrip(f".,;:?\"'`\\{closers}")


def _is_secret(match: re.Match[str], value: str) -> bool:
    quoted = match["bare"] is None
    if not value or _TEMPLATE.fullmatch(value) or (not quoted and _CODE.fullmatch(value)):
        return False
    if not match["sure"]:
        return _looks_random(value)
    if quoted or match["sign"] in ("=", ":=", "=>"):
        return True
    # In prose a plain word is no secret: "my password is wrong!", "Password: click here".
    end = match.end("bare")
    if (match["sign"] or match["flag"]) and match.string[end : end + 1] in ("", "\n", "\r", "<"):
        return len(value) >= 4
    shortest = 4 if re.fullmatch(_PASSWORD, match["sure"], re.IGNORECASE) else 8
    return len(value) >= shortest and bool(_NOT_A_WORD.search(value.rstrip("!")))


def _mask_card(match: re.Match[str]) -> str:
    number = re.sub(r"\D", "", match[0])
    digits = [int(digit) for digit in reversed(number)]
    luhn = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return MASK if luhn % 10 == 0 and _ISSUED.fullmatch(number) else match[0]
