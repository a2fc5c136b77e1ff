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
_KEY = re.compile(rf"(?<![\w-])(?:{'|'.join(_KEY_FORMATS)})", re.ASCII)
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
    r"pass(?:word|wd|phrase|code|wort)|(?<![a-z])pwd|mot de passe|contraseña|senha|пароль"
    r"|密码|密碼|パスワード"
)
_CREDENTIAL = (
    r"(?:api|access|secret|private)[ _-]?key|client[_-]?secret"
    r"|(?:access|auth|api|refresh|session|bot)[ _-]?token"
)
_NAME = rf"(?P<sure>{_PASSWORD}|{_CREDENTIAL})|secret|token"
_SECRET_NAME = re.compile(rf"(?:{_NAME}|(?P<header>authorization))$", re.IGNORECASE)
_ASSIGNMENT = re.compile(
    rf"(?:{_NAME})\\?[\"'`*]{{0,2}}"
    r"(?:[ \t]{0,8}(?P<sign>:=|=>|=(?!=)|[:：])"
    r"|(?: (?:for|of|to|on)(?: [\w.@'-]{1,40}){1,3}?)? (?:is|was|ist|est|es|é)(?: now)?[: ]"
    r"|[是为は])[ \t]{0,8}"
    r"(?:(?P<quote>\\?[\"'`])(?P<quoted>[^\n]{1,512}?)(?P=quote)"
    r"|(?P<bare>(?![\"'`\\])[!-~]{1,4096}))",
    re.IGNORECASE,
)
# Code and templates that name a secret without giving it.
_REFERENCE = re.compile(
    r"\$\{|\$[A-Z_]+$|[<{\[]|%\(|%s$|\*+$|[A-Za-z_][\w.]*[(\[]|[a-z_]+(?:\.[A-Za-z_]+)+$"
    r"|(?:none|null|nil|true|false|str|string|bytes|secretstr|password|token|api_?key|yes|no)$",
    re.IGNORECASE,
)
_NOT_A_WORD = re.compile(r"[\d!@#$%^&*_+=~]|[a-z][A-Z]")

_DIGITS = re.compile(
    r"(?<![\w.-])(?:[2-6]\d{13,18}|[2-6]\d{3}([ -])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5}))"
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
        text = _ASSIGNMENT.sub(_mask_assignment, text)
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
    return len(value) >= 8 and " " not in value and bool(_NOT_A_WORD.search(value))


def _mask_assignment(match: re.Match[str]) -> str:
    group = "quoted" if match["quoted"] else "bare"
    value = match[group] if group == "quoted" else match[group].rstrip(".,;:?)]}\"'`\\")
    start = match.start(group)
    end = start + len(value)
    if not value or _REFERENCE.match(value):
        secret = False
    elif not match["sure"]:
        secret = _looks_random(value)
    elif group == "quoted" or match["sign"] in ("=", ":=", "=>"):
        secret = True
    else:
        # In prose a plain word is no secret: "my password is too short", "Password: click here".
        ends_line = match.string[match.end() : match.end() + 1] in ("", "\n", "\r")
        secret = len(value) >= 4 and bool(
            _NOT_A_WORD.search(value) or (match["sign"] and ends_line)
        )
    if not secret:
        return match[0]
    return match.string[match.start() : start] + MASK + match.string[end : match.end()]


def _mask_card(match: re.Match[str]) -> str:
    number = re.sub("[ -]", "", match[0])
    digits = [int(digit) for digit in reversed(number)]
    luhn = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return MASK if luhn % 10 == 0 and _ISSUED.fullmatch(number) else match[0]
