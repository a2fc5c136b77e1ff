"""How far an order reaches, by its English wording: one task, this project, or all projects.

The fact layer finds most rules by their meaning. These patterns settle the orders that say their
own reach, where a miss or a mistake would be plain to the user.
"""

import re
from functools import partial

_LONGEST_PROMPT, _LONGEST_RULE = 500, 200
"""In characters. A longer prompt is a task with its material, where "never" may be anyone's."""

_pattern = partial(re.compile, flags=re.IGNORECASE | re.VERBOSE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_PROJECT = r"(?:project|repo|repositor(?:y|ie)|code\ ?base)"
_WHOLE = rf"(?:{_PROJECT}|monorepo|workspace|package|crate|library|service|site|app|team)"
"""What outlasts a task, so that "in this package" does not bound an order as "in this PR" does."""
_LEAD_IN = r"(?:(?:btw|also|and|but|oh|ok|okay|so|no|please|pls|remember|important)\b\W+)*"
_DONT = r"do(?:n['’]?t|\ not)"

_GENERAL = _pattern(
    rf"""\b(?:
        (?:in|for|on|across|to|with)\ (?:all|every|any)\ (?:of\ )?(?:(?:my|our|other|future)\ )*
            {_PROJECT}s?
      | across\ (?:my\ |our\ )?{_PROJECT}s
      | (?:whatever|whichever|no\ matter\ (?:what|which)|regardless\ of)\ (?:the\ )?{_PROJECT}
    )\b(?!\ (?:in|under|inside|of|that|here|files?|folders?)\b)"""
)
_FOR_GOOD = _pattern(r"\b(?:from\ (?:now|here)\ on|going\ forward|as\ a\ rule)\b")
# "Always fails", "never seen that" and "always the same" report, and order nothing.
_ALWAYS = _pattern(
    rf"""(?:^|\b{_PROJECT}s?[,:]?\ ){_LEAD_IN}
    (?:(?:you|u)\ (?:must|should)\ )?(?:always|never|{_DONT}\ ever),?\ +
    (?!(?:mind|seen|heard|been|had|got|done|saw|knew|thought|said|told|the|an?|in|on|at|so|too
        |true|false|null|empty|good|\w+ing|\w+[^e]ed|\w+[^su]s)\b)[a-z]{{2,}}"""
)
_A_HABIT = _pattern(rf"\b(?:always|never|prefer|want|like|use|rule|no|{_DONT})\b")
_FOR_NOW = _pattern(
    r"""\b(?:yet|today|tonight|tomorrow|temporarily|right\ now|for\ (?:now|the\ moment)
    |this\ (?:time|once|round|run|task|session|week))\b"""
)
_FOR_THIS = _pattern(
    rf"""\b(?:until|till|later
    |(?:for|in|on|of|to|with|\w+ing)\ (?:this|these|those)\b(?!\ {_WHOLE}))\b"""
)
_ORDERS = _pattern(
    rf"""{_LEAD_IN}(?:{_DONT}|never|no|not|leave|skip|stop|just|only|ignore|hold|wait|keep|run|use)
    \b"""
)
_NARROWS = _pattern(rf"{_LEAD_IN}(?:only|just|skip|leave|ignore|wait|hold)\b")


def sentences(text: str) -> list[str]:
    return [each.strip() for each in _SENTENCE_END.split(text) if each.strip()]


def is_general(sentence: str) -> bool:
    """Say whether a rule is stated for all projects. "Always" and "everywhere" do not say so.

    A task or a report can end in those words too: "bump lodash in all my projects".
    """
    if not (found := _GENERAL.search(sentence)):
        return False
    is_last = not any(map(str.isalpha, sentence[found.end() :]))
    return not is_last or bool(_A_HABIT.search(sentence) or _FOR_GOOD.search(sentence))


def is_bounded(sentence: str) -> bool:
    """Say whether it limits itself to a time or a task, as "yet" and "for this PR" do."""
    if _FOR_GOOD.search(sentence):
        return False
    is_for_this = _FOR_THIS.search(sentence) and not _ALWAYS.search(sentence)
    return bool(is_for_this or _FOR_NOW.search(sentence))


def narrows_task(sentence: str) -> bool:
    """Say whether it opens as "only touch the parser" does. Most such orders are for one task."""
    return bool(_NARROWS.match(sentence)) and not is_general(sentence)


def is_one_off_order(sentence: str) -> bool:
    return bool(_ORDERS.match(sentence)) and is_bounded(sentence)


def stated_rules(prompt: str) -> list[str]:
    """Return the sentences that say they hold for good: "never edit ...", "from now on ..."."""
    if len(prompt) > _LONGEST_PROMPT or "```" in prompt or ":\n" in prompt:
        return []
    return [
        sentence
        for sentence in sentences(prompt)
        if len(sentence) <= _LONGEST_RULE
        and not sentence.endswith("?")
        and (_ALWAYS.search(sentence) or _FOR_GOOD.search(sentence))
        and not is_bounded(sentence)
    ]
