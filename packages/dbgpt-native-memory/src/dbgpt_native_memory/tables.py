"""Reading a table back from a tool's output, which DB-GPT has already turned into text."""

import ast
import csv
import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

import sqlparse
from sqlparse.exceptions import SQLParseError
from sqlparse.sql import IdentifierList, TokenList

_RULE = re.compile(r"[ |:]*+-[ |:-]*+")
_BAR = re.compile(r"(?<!\\)\|")
_NAME = re.compile(r"[^\W\d]\w*")
_SQL_CHARACTERS = 5000  # sqlparse is slow on more


class Table(NamedTuple):
    """`columns` is empty when neither the output nor the SQL names them."""

    columns: list[str]
    rows: list[list[Any]]


def table_in(output: str, sql: str) -> Table | None:
    """Read JSON, Python rows, a Markdown table or CSV."""
    text = output.strip()
    if text.startswith(("[", "{", "(")):
        for load in (json.loads, lambda code: _literal(ast.parse(code, mode="eval").body)):
            with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
                return _from_data(load(text), sql)
    lines = text.splitlines()
    return _from_markdown(lines) or _from_csv(lines, sql)


def without_aliases(table: Table, sql: str) -> Table:
    """Name the columns as the database does, so that `password AS p` is still a password."""
    items = _select_list(sql)
    names = [item.get_real_name() if isinstance(item, TokenList) else "" for item in items]
    return Table([name or "" for name in names], table.rows)


def _literal(node: ast.expr) -> Any:
    """Like `ast.literal_eval`, but `Decimal('1.5')` and dates, which drivers return, pass."""
    match node:
        case ast.Constant(value=str() | int() | float() | None):
            return node.value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_literal(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {str(_literal(k)): _literal(v) for k, v in zip(keys, values, strict=True) if k}
        case ast.Call(args=[ast.Constant(value=str() as text)]):
            return text
    return ast.unparse(node)


def _from_data(data: Any, sql: str) -> Table | None:
    match data:
        case {"chunks": [{"content": str(content)}, *_]}:  # the DB-GPT server's own tools
            return table_in(content, sql)
        case {"columns": [*names], "rows": [*rows]} | {"columns": [*names], "data": [*rows]}:
            table = _from_data(rows, sql) if rows and isinstance(rows[0], dict) else None
            return table or _table(names, rows)
        case {"rows": [*rows]} | {"data": [*rows]}:
            return _from_data(rows, sql)
        case [dict(first), *_] if all(isinstance(row, dict) for row in data):
            return _table(list(first), [[row.get(name) for name in first] for row in data])
        case [[*names], [*rows]] if all(isinstance(row, list) for row in rows):
            return _table(names, rows)
        case [list(first), *rows]:
            selected = _selected(sql)
            if _is_header(first, selected):
                return _table(first, rows)
            return _table(selected if len(selected) == len(first) else [], data)
    return None


def _table(names: list[Any], rows: list[Any]) -> Table | None:
    return Table(list(map(str, names)), rows) if all(isinstance(r, list) for r in rows) else None


def _from_markdown(lines: list[str]) -> Table | None:
    def cells(line: str) -> list[str]:
        return [cell.strip() for cell in _BAR.split(line.strip().strip("|"))]

    for place, line in enumerate(lines[1:]):
        if "|" in line and _RULE.fullmatch(line):
            rows = [cells(row) for row in lines[place + 2 :] if "|" in row]
            return Table(cells(lines[place]), rows)
    return None


def _from_csv(lines: list[str], sql: str) -> Table | None:
    with suppress(csv.Error):
        rows = list(csv.reader(lines, delimiter="\t" if lines and "\t" in lines[0] else ","))
        if len(rows) > 1 and _is_header(rows[0], _selected(sql)):
            return Table(rows[0], rows[1:])
    return None


def _is_header(row: list[Any], selected: list[str]) -> bool:
    if not row or not all(isinstance(cell, str) for cell in row):
        return False
    if selected:
        return any(cell.lower() == name.lower() for cell, name in zip(row, selected, strict=False))
    return all(map(_NAME.fullmatch, row))


def _selected(sql: str) -> list[str]:
    """Return the names that a SELECT gives its columns, or none if it does not list them."""
    return list(map(_column_name, _select_list(sql)))


def _select_list(sql: str) -> list[Any]:
    try:
        statements = sqlparse.parse(sql[:_SQL_CHARACTERS])
    except (SQLParseError, RecursionError):
        return []
    items: list[Any] | None = None
    for token in statements[0].tokens if statements else ():
        if items is None:
            items = [] if token.normalized == "SELECT" else None
        elif token.normalized == "FROM":
            break
        elif not token.is_whitespace and token.normalized not in ("DISTINCT", "ALL", ","):
            items += token.get_identifiers() if isinstance(token, IdentifierList) else [token]
    return [] if not items or "*" in map(_column_name, items) else items


def _column_name(item: Any) -> str:
    if not isinstance(item, TokenList):
        return str(item)
    return str(item.get_alias() or (item if "(" in str(item) else item.get_name() or item))
