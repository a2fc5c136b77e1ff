"""What a SQL query returned, kept small enough to show in later turns."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from dbgpt_native_memory.tables import Table
from integrations_common.adapter import escape, excerpt

SAMPLE_ROWS = 20
_COLUMNS = 30
_CELL_CHARACTERS = 120
_SQL_CHARACTERS = 2000
_SHOWN_CHARACTERS = 1500

_QUERY = re.compile(
    r"(?:\s|\(|--[^\n]*+|/\*.*?\*/)*+"
    r"(?:select\b(?=.*\bfrom\b)|with\s+(?:recursive\s+)?\S+\s*(?:\(|as\s*\())",
    re.IGNORECASE | re.DOTALL,
)


def sql_in(action_input: Any) -> str:
    """Return the query among a tool's arguments, whatever the tool is called, or `""`."""
    if isinstance(action_input, str):
        with suppress(ValueError, RecursionError):
            action_input = json.loads(action_input)
    arguments = action_input if isinstance(action_input, dict) else {"": action_input}
    for name, value in arguments.items():
        if isinstance(value, str) and (name == "sql" or _QUERY.match(value)):
            return value.strip()
    return ""


@dataclass(frozen=True, slots=True)
class QueryResult:
    """`rows` is a sample of the `row_count` rows that the tool gave.

    Where its output was no table, both are empty and `text` holds the output's start.
    """

    sql: str
    columns: list[str]
    rows: list[list[Any]]
    row_count: int
    text: str = ""

    @classmethod
    def sample(cls, sql: str, table: Table | None, output: str) -> "QueryResult":
        sql = excerpt(sql, "", _SQL_CHARACTERS)
        if table is None:
            return cls(sql, [], [], 0, excerpt(output, "", _SHOWN_CHARACTERS))
        rows = [[_cell(cell) for cell in row[:_COLUMNS]] for row in table.rows[:SAMPLE_ROWS]]
        return cls(sql, [_cell(name) for name in table.columns[:_COLUMNS]], rows, len(table.rows))

    def line(self) -> str:
        """Return it as one escaped line, with as many whole rows as fit."""
        if self.text:
            return escape(f"{self.sql} => {self.text}")
        rows = list(self.rows)
        while len(rows) > 1 and len(_json(rows)) > _SHOWN_CHARACTERS:
            rows.pop()
        shown = f"{len(rows)} of {self.row_count} rows {_json(rows)}"
        return escape(f"{self.sql} => columns {_json(self.columns)}, {shown}")


def _cell(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    return excerpt(str(value), "", _CELL_CHARACTERS)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
