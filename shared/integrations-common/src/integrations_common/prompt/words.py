"""The words of a text that name its subject, found with no model and no stemmer."""

import re

# Scripts without spaces count by pairs of characters. The patterns are compiled on first use,
# since their wide ranges make that slow.
_UNSPACED = r"\u3040-\u9fff\uac00-\ud7af"
_WORD = rf"[{_UNSPACED}]{{1,2}}|[^\W{_UNSPACED}]+"
_FILLER = (
    "[的了是我你您他她它们們在有吗嗎呢吧啊么麼个個这這那和也都就]|什[么麼]|怎[么麼]|然后|现在|继续"
    "|そ[れの]|こ[れの]|じゃあ|です|ます|[はをがにのねよか]"
)
_STEM = 5
_ASCII_WORDS = bytes(
    byte if chr(byte).isalnum() or chr(byte) == "_" else ord(" ") for byte in range(256)
).lower()


def _listed(text: str) -> frozenset[str]:
    return frozenset(text.split())


POINTING = _listed(
    """it its that this those these them they he she him her his their one ones instead
    eso esto ese esa ello ça cela celui celle das dies davon isso isto quello questo dat это этого
    он она они"""
)
"""Words that stand for something that was said before."""

COMMON = POINTING | _listed(
    """a about actually after all also am an and any anything are as at be because been before being
    both but by can could d did didn do does doesn doing don for from get go going got had has have
    haven how i if im in into is isn just know let like ll m make many may me might much must my
    need no nope not now of off oh ok okay on or our out over please re really right s shall should
    so some something still such sure t tell than thank thanks the then think to try up us ve very
    want was wasn we well were what whats when where which who why will with won would yeah yep yes
    you your
    again another either else more other same there too
    alright continue cool fine good great hello hey hi hmm next nice sounds ahead
    bye goodbye cheers ta thx ty lol haha perfect
    ahora bien como cómo con cuál de dónde el en entonces es gracias la las los mi para por qué que
    se si sí un una vale y à alors avec ce comment dans des du est et je le les maintenant merci mon
    oui où pourquoi quel quoi une danke dem der die ein eine ich ist ja jetzt mein meine mit nein
    nun und warum was weiter wie wo zu agora e em então eu meu minha não o obrigado onde sim um uma
    adesso allora che di grazie il mio perché а в где да дальше и как мой моя на не нет ну о почему
    с спасибо теперь у что я"""
)
"""Words that say nothing of a subject: grammar, and the small change of a chat."""


def words(text: str) -> list[str]:
    """Return all of a text's words, in lower case."""
    if text.isascii():  # the same, and several times as fast
        return text.encode().translate(_ASCII_WORDS).decode().split()
    return re.findall(_WORD, text.lower())


def subject_words(text: str) -> list[str]:
    """Return the start of each word that is not common, so that "painted" matches "painting"."""
    if not text.isascii():
        text = re.sub(_FILLER, " ", text)
    return [word[:_STEM] for word in words(text) if word not in COMMON]
