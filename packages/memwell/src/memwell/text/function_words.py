"""Words of other languages that say nothing of a query's subject, such as "have" and "which".

They are dropped only from a query that is not English, so they may be English words or names too.
"""

from functools import cache

from memwell.text.words import analyse

_WORDS = """
    ich mich mir mein meine meinen meinem meiner wir uns unser unsere du habe hab hat haben hatte
    bin ist sind war kann soll sollte muss darf was wer wann warum wovor wohin woher welche welcher
    welches welchen welchem die den des einen einem einer am im an auf aus bei für von vor zum zur
    es gibt nicht noch mal eigentlich nochmal
    yo me mis nos tengo tiene he ha soy estoy está son era puedo debo hago hay cuándo cuánto cuánta
    quién cuáles adónde al del con sin lo le su una algún alguna algo no
    moi ma mes nous notre nos j ai a suis sont était peux dois fais quoi qui quand comment combien
    quels quelles qu les au aux pour sur chez il ne pas
    mim meus minhas tenho tem sou estou foi posso devo faço qual quais quando quanto quem o os as
    do da dos das na nas ao com algum alguma
    io mia miei mie ho quale quali cosa dove chi come gli per non
    ik mijn heb ben wat welke waar hoe het een van voor
    меня мне мной моё мою моего моей моих мы нас нам наш есть ли был была были какой какая какое
    какие какую каким каком какого кто кем чем чего когда куда сколько почему по за из к для до от
    لي لدي عندي ماذا ماهي هي هو أي أين متى كم كيف لماذا الذي التي إلى عن مع
    나 나는 내 내가 나한테 저는 제가 우리 뭐 뭐야 뭐지 뭐였지
    무슨 어떤 어디 언제 어떻게 누구 있어 있나 있지 하는
    ですか ますか ました でした ている してる てる だっけ たっけ どんな どこ いつ どう ある いる
    怎么 怎么样 多少 时候 哪些 哪里 哪儿 可以 是不是 有没有
"""


@cache
def terms() -> frozenset[int]:
    return frozenset(analyse(_WORDS).terms)
