"""Word lists.

Every list but `ASKING` shapes the keywords stored with an entry, so changing one of those lists
needs a new version of the stored format.
"""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ENGLISH_STOP = _words(
    """a about above after again all also am an and any are aren as at be because been before being
    both but by can could couldn d did didn do does doesn doing don during each ever for from had
    hadn has hasn have haven having he her here hers herself him himself his how i if in into is isn
    it its itself just ll m many me might more most much must my myself no nor not of off on once
    only or other our ours out over re s shall she should shouldn so some such t than that the their
    theirs them themselves then there these they this those through to too until up us ve very was
    wasn we were weren what when where whether which while who whom whose why will with would wouldn
    you your yours yourself"""
)
# Stop words of other languages are listed only if they are neither English words nor common names.
STOP = ENGLISH_STOP | _words(
    """como cuál cómo de dónde el en es la las los mi para por qué que se un y à avec ce dans des du
    est et je le mon où quel quelle une das dem der ein eine ich ist mein meine mit und wie wo zu em
    eu meu minha não onde um uma che di il mio sono è а в где и как мой моя мои на не о с у что это
    я في ما من هل على أنا है हैं का की के को क्या में मेरा मेरी मैं"""
)

STOP_CHARACTERS = frozenset(
    "的了是我你您他她它们們在有吗嗎呢吧啊什么麼哪个個这這那和也都就不一私僕何"
)

ASKING = _words(
    """chat chats conversation conversations kind kinds likely mention mentioned mentioning mentions
    please recall remember remind said say tell told type types"""
)
"""Words that frame a question and are seldom in its answer."""

SAME = dict(
    pair.split(":")
    for pair in _words(
        """ate:eat began:begin begun:begin bought:buy broke:break broken:break brought:bring
        built:build came:come caught:catch children:child chose:choose chosen:choose colour:color
        colours:color dad:father drank:drink drawn:draw drew:draw driven:drive drove:drive eaten:eat
        fav:favorite fave:favorite favourite:favorite favourites:favorite feet:foot fell:fall
        felt:feel flew:fly flown:fly forgot:forget found:find gave:give given:give goes:go gone:go
        got:get gotten:get grew:grow grown:grow heard:hear held:hold kept:keep kid:child kids:child
        learnt:learn lost:lose made:make men:man met:meet mom:mother mum:mother paid:pay pic:photo
        pics:photo picture:photo pictures:photo ran:run rode:ride sang:sing saw:see seen:see
        sent:send slept:sleep sold:sell spent:spend spoke:speak spoken:speak swam:swim taken:take
        taught:teach teeth:tooth took:take went:go women:woman won:win wore:wear written:write
        wrote:write"""
    )
)
"""Forms of one word that a stemmer does not join."""

MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

FIRST_PERSON = _words("i me mine my myself our us we")
SECOND_PERSON = _words("you your yours yourself")
TIME = _words(
    """ago autumn days last month months morning next night recently since summer today tomorrow
    tonight week weekend weeks winter year years yesterday"""
) | {*MONTHS, *WEEKDAYS} - {"may"}
PAST = _words("began bought came found gave got had made met ran saw took was went were won wrote")
LASTING = _words(
    """allergic allergy always avoid dislike dislikes favorite favourite hate never only prefer
    preference prefers refuse strictly usually"""
)
