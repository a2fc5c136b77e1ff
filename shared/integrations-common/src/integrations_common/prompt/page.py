"""Filling the room for recalled lines, sentence by sentence, the most valuable first."""

import heapq
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import count

from integrations_common.prompt import block
from integrations_common.prompt.draft import Draft
from integrations_common.prompt.excerpts import excerpt, wanted_words
from integrations_common.prompt.lines import Key, Line, key_of
from integrations_common.prompt.notes import Note
from integrations_common.prompt.sentences import spans_of

_UPDATED = 0.5
"""What is left of a line's value if its update can stand without it, and so is shown first."""
_NEARLY_FULL, _MOST_MISFITS = 150, 3
"""With fewer bytes than this left, only so many more lines are tried."""
_SHORTEST_CUT = 60
_DATE_BYTES, _GAP_BYTES = len("[2024-01-31] "), len("… ".encode())
_CLOCK_ERROR = timedelta(days=1)


class Page:
    """`room` is in bytes. `said` is what the block already holds, which is not repeated."""

    def __init__(self, query: str, room: int, said: Iterable[Note], now: datetime) -> None:
        self._query, self._wanted, self._room, self._now = query, wanted_words(query), room, now
        self._drafts: dict[Line, Draft] = {}
        self._shown: dict[Line, str] = {}
        self._covered: set[Line] = set()
        """The lines that are shown, or whose words the block holds anyway."""
        self._groups: set[object] = set()
        self._misfits = 0
        self._said: set[Key] = set()
        for note in said:
            self._said.add(key_of(note.who, note.text))
            if len(spans := spans_of(note.text, 0, len(note.text))) > 1:
                self._said.update(key_of(note.who, note.text[a:b]) for a, b in spans)

    def fill(self, lines: list[Line]) -> list[str]:
        """Return the block's lines: by conversation, each under its date, the oldest first."""
        order = count()
        queue: list[tuple[float, int, Line, int | None]] = [
            (-_priority(line), next(order), line, None) for line in lines if line.value
        ]
        heapq.heapify(queue)
        while queue and self._room >= _SHORTEST_CUT // 2 and self._misfits < _MOST_MISFITS:
            _, _, line, place = heapq.heappop(queue)
            if place is not None:
                self._extend(line, place)
            elif (not line.after or not self._covered.isdisjoint(line.after)) and self._open(line):
                for gain, place in self._drafts[line].further(line.value):
                    heapq.heappush(queue, (-gain, next(order), line, place))
        return self._laid_out()

    def _draft(self, line: Line, needed_by: Line) -> Draft:
        if line not in self._drafts:
            is_question = not line.value and line in needed_by.questions
            self._drafts[line] = Draft(line, self._query, self._wanted, is_question)
        return self._drafts[line]

    def _open(self, line: Line) -> bool:
        """Show a line together with all that it needs, or none of them."""
        new: dict[Line, tuple[set[int], str]] = {}
        needed = [each for each in _closure(line) if each not in self._covered]
        for each in needed:
            draft = self._draft(each, line)
            if chosen := draft.core() if each.questions else draft.unsaid(self._said):
                new[each] = chosen, draft.text(chosen)
        groups = {self._group(each) for each in new} - self._groups
        cost = _DATE_BYTES * len(groups) + sum(_bytes(e, text) for e, (_, text) in new.items())
        if cost > self._room:
            self._misfits += self._room < _NEARLY_FULL and bool(self._shown)
            return not self._shown and self._open_cut(line, list(new))
        self._room -= cost
        self._groups |= groups
        self._covered.update(needed)
        for each, (chosen, text) in new.items():
            self._note(each, chosen, text)
        return True

    def _open_cut(self, line: Line, needed: list[Line]) -> bool:
        """In a small budget, part of the best line's sentence is better than a lesser line."""
        if any(self._drafts[each].cut for each in needed):
            return False
        for each in needed:
            text = each.note.text
            room = self._room // len(needed) - _bytes(each, "……") - _DATE_BYTES
            if room < _SHORTEST_CUT // 2:
                return False
            size = room * len(text) // len(block.escape(text).encode() or b" ")
            self._drafts[each].cut = excerpt(text, self._query, min(size, room))
        return self._open(line)

    def _extend(self, line: Line, place: int) -> None:
        draft = self._drafts[line]
        start, end = draft.sentences.spans[place]
        if line not in self._shown or draft.cut or end - start > self._room + _GAP_BYTES:
            return
        if place not in draft.chosen and draft.key(place) not in self._said:
            chosen = draft.chosen | draft.with_needed(place)
            text = draft.text(chosen)
            if (cost := len(text.encode()) - len(self._shown[line].encode())) <= self._room:
                self._room -= cost
                self._note(line, chosen, text)

    def _note(self, line: Line, chosen: set[int], text: str) -> None:
        draft = self._drafts[line]
        self._said.update(draft.key(place) for place in chosen - draft.chosen)
        draft.chosen, self._shown[line] = chosen, text

    def _date(self, line: Line) -> datetime | None:
        """A date in the future is wrong, and would make its line pass for the latest news."""
        at = line.note.at
        return None if at is None or at - self._now > _CLOCK_ERROR else at

    def _group(self, line: Line) -> object:
        at = self._date(line)
        return (line.conversation_id, at.date()) if at and line.conversation_id else line

    def _laid_out(self) -> list[str]:
        groups: dict[object, list[Line]] = {}
        for line in sorted(self._shown, key=self._when):
            groups.setdefault(self._group(line), []).append(line)
        made = []
        for first, *rest in groups.values():
            at = self._date(first)
            made.append(f"- {f'[{at.date()}] ' if at else ''}{_text(first, self._shown[first])}")
            made += [f"  {_text(line, self._shown[line])}" for line in rest]
        return made

    def _when(self, line: Line) -> tuple[float, int]:
        at = self._date(line)
        return at.timestamp() if at else float("-inf"), line.place or 0


def _priority(line: Line) -> float:
    can_give_way = any(update.value >= line.value for update in line.updates)
    return line.value * (_UPDATED if can_give_way else 1)


def _closure(line: Line) -> list[Line]:
    """Return a line, the lines that it needs, those that they need, and so on."""
    found = [line]
    for each in found:
        needed = dict.fromkeys([*each.updates, *each.questions])
        found += [other for other in needed if other not in found]
    return found


def _text(line: Line, text: str) -> str:
    repeats = f" (said on {len(line.days)} days or more)" if len(line.days) > 1 else ""
    return f"{block.escape(line.note.who)}: {text}{repeats}"


def _bytes(line: Line, text: str) -> int:
    return len(f"- {_text(line, text)}\n".encode())
