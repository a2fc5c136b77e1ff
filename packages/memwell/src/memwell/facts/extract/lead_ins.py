"""Greetings, labels and requests to remember, which lead up to a fact and are no part of it.

These are the common ones, cut off so that the fact merges and ends like any other. Under a rarer
label, the classifier decides whether the words are the user's own, and the label stays.
"""

import re
from functools import cache

# In these lists, "_" stands for a space.
_MODIFIERS = "please pls just also and oh ok okay so a some quick side life bitte 请"
_REQUESTS = """
    remember memori[sz]e reminder note make_a_note take_note don['’]?t_forget do_not_forget
    never_forget keep_in_mind bear_in_mind you_should_know i_(?:want|need)_you_to_(?:remember|know)
    recuerda no_olvides retiens rappelle-toi souviens-toi n['’]oublie_pas merke?_dir ricorda
    ricordati lembra lembre-se onthoud pamiętaj zapamiętaj помни запомни 记住 覚えておいて
"""
_LABELS = r"""
    fyi btw p\.?s\.? nb update correction important context background heads[-_]up about_me
    for_context for_the_record for_(?:future_)?reference for_your_information by_the_way
    so_you_know one_more_thing fun_fact good_news big_news
    nota importante pour_info zur_info wichtig hinweis ter_info belangrijk uwaga ważne важно
    к_сведению 注意 备注 重要
"""
_GREETINGS = """
    hi hello hey good_(?:morning|afternoon|evening) nice_to_meet_you
    hola bonjour salut hallo ciao olá oi hoi cześć привет здравствуйте 你好 こんにちは
"""
_PAUSE = r"(?:_?\**[:,：，、—]\**_*|_[-–]_)"
_REPORT = (
    r"(?:(?i:i (?:think|heard|hear|know|guess|believe)"
    r"|i(?: am|['’]?m) (?:so )?(?:glad|happy|sad|sorry|relieved|proud)"
    r"|(?:\w+ ){1,3}(?:says|said|tells me|told me))) (?:that )?"
    r"(?=[A-Z]|(?:i|we|my|our|the|he|she|they)\b)"
)
_SPEAKER = r"_(?=(?:i|im|we)\b)"


def after_lead_in(text: str, start: int, end: int) -> int:
    """Return where the sentence proper starts: at the "I" of "Hi, remember that I'm vegan"."""
    match = _lead_in().match(text, start, end)
    return match.end() if match else start


def reported(text: str) -> str:
    """Return what "I'm glad that" or "the doctor says" leads up to. That is whom it is about."""
    match = re.match(_REPORT, text)
    return text[match.end() :] if match else text


@cache
def _lead_in() -> re.Pattern[str]:
    def any_of(phrases: str) -> str:
        return f"(?:{'|'.join(phrases.split())})"

    pattern = rf"""(?:
        \** (?:{any_of(_MODIFIERS)},?_?){{0,3}}
        (?: {any_of(_REQUESTS)} (?: (?:_this|_that|_the_following)?{_PAUSE}
                                  | _(?:that|que|che|dat)_ | {_SPEAKER} )
          | {any_of(_LABELS)} (?: {_PAUSE} | {_SPEAKER} )
          | {any_of(_GREETINGS)} (?: {_PAUSE} | (?:_there)?{_SPEAKER} | _\w+,_ ) )
    ){{1,3}} (?=\w)"""
    return re.compile(pattern.replace("_", r"\s"), re.VERBOSE | re.IGNORECASE)
