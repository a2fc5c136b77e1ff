"""What a prompt gets: the memories of this repository that bear on it and were not given before."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from integrations_common import Hit, Memory, NotFound, Turn
from integrations_common.adapter import Recollection, compose, escape, recollect, subject_words
from memwell_coding_agents.hook.window import Window, source_of
from memwell_coding_agents.hook.wording import is_one_off_order, sentences

RECORDED_BY_HOOK = {"via": "memwell-hook"}
"""The metadata of every turn that a hook records."""

_TOKENS = 600
_HITS = 12
_CAUTION = "An order above was for its own task, unless it reads as a lasting rule."
_TELLING = 20  # characters; a shorter sentence, such as "Done.", could be any hit's


def recalled(memory: Memory, prompt: str, session_id: str, window: Window) -> tuple[str, list[Hit]]:
    """Return the block, and the hits that it shows."""
    seen = [*window.turns, Turn("user", prompt)]
    found = recollect(memory, prompt, _HITS, conversation_id=session_id, exclude=seen)
    hits, links = list(found.hits), list(found.links)
    # A namespace also sees the user's other chats. They are dropped below, but if they lead, they
    # may have pushed this repository's turns out. A filter is too slow to be the first try, and
    # passes over the notes that were stored by hand.
    if 2 * sum(hit.namespace is None for hit in hits) > len(hits):
        own = recollect(
            memory, prompt, _HITS, conversation_id=session_id, exclude=seen, where=RECORDED_BY_HOOK
        )
        known = {hit.id for hit in own.hits}
        hits = [*own.hits, *(hit for hit in hits if hit.id not in known)]
        links = [*own.links, *(link for link in links if link.to not in known)]

    def new(hit: Hit) -> Hit | None:
        is_ours = hit.namespace == memory.scope.namespace and hit.role != "system"
        return _news_in(memory, hit, prompt, window) if is_ours else None

    hits = [kept for hit in hits if (kept := new(hit))]
    links = [replace(link, hit=kept) for link in links if (kept := new(link.hit))]
    block = compose(Recollection((), tuple(hits), tuple(links), found.searched), prompt, _TOKENS)
    shown = _shown([*hits, *(link.hit for link in links)], block)
    if any(hit.role == "user" for hit in shown):
        lines, _, closing = block.rpartition("\n")
        block = f"{lines}\n{_CAUTION}\n{closing}"
    return block, shown


def _news_in(memory: Memory, hit: Hit, prompt: str, window: Window) -> Hit | None:
    """Return the hit without given rules and one-off orders, if the rest bears on the prompt."""
    if hit.id in window.given:
        return None
    text, source = hit.text, source_of(hit)
    for id in (id for id, said_in in window.given.items() if said_in == source):
        with suppress(NotFound):
            text = text.replace(memory.get(id).text, "…")
    if hit.role == "user":
        for order in filter(is_one_off_order, sentences(text)):
            text = text.replace(order, "…")
    if text != hit.text and set(subject_words(text)).isdisjoint(subject_words(prompt)):
        return None
    return replace(hit, text=text)


def _shown(hits: Iterable[Hit], block: str) -> list[Hit]:
    """The block holds excerpts, and has no room for some hits. Those may be given later."""

    def is_shown(hit: Hit) -> bool:
        each = sentences(hit.text)
        telling = [sentence for sentence in each if len(sentence) >= _TELLING] or each
        return any(
            escape(sentence[start : start + 2 * _TELLING]) in block
            for sentence in telling
            for start in range(0, max(len(sentence) - 2 * _TELLING, 0) + 1, _TELLING)
        )

    return list(filter(is_shown, hits)) if block else []
