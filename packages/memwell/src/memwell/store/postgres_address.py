"""Reading a Postgres URL: where to connect, and what to set in each transaction."""

import os
import re
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg import pq, sql
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from integrations_common.contract.errors import ConfigurationError

DEFAULT_SCHEMA = "memwell"

_DEFAULTS: dict[str, Any] = {
    "application_name": "memwell",
    "connect_timeout": 2,
    "tcp_user_timeout": 15_000,
    "keepalives_idle": 15,
    "client_encoding": "utf8",
}
_SETTINGS = {"search_path": DEFAULT_SCHEMA, "lock_timeout": "5s"}
# libpq's `options` are separated by spaces, and a backslash escapes the next character.
_SETTING = re.compile(r"(?<!\S)(?:-c\s*|--)(search[_-]path|lock[_-]timeout)=((?:\\.|\S)*)")
_NAME = re.compile(r'"((?:[^"]|"")*)"|([^\s,]+)')


@dataclass(frozen=True, slots=True)
class Address:
    """A pooler such as PgBouncer refuses start-up options, or silently drops them.

    So `search_path` and `lock_timeout` are taken out of the URL's options, and `settings` sets
    them anew in each transaction.
    """

    parameters: dict[str, Any]
    settings: str
    schema: str
    name: str
    """Where it is, with no password. The outbox files its turns under this name."""

    @classmethod
    def of(cls, url: str) -> "Address":
        try:
            given: dict[str, Any] = conninfo_to_dict(url)
        except psycopg.Error:
            # libpq's own message would repeat the URL, password and all.
            raise ConfigurationError(
                "The Postgres URL is malformed. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
            ) from None
        options = given.pop("options", "")
        settings = _SETTINGS | {
            name.replace("-", "_"): re.sub(r"\\(.)", r"\1", value)
            for name, value in _SETTING.findall(options)
        }
        if others := _SETTING.sub("", options).strip():
            given["options"] = others
        path = [
            quoted.replace('""', '"') or plain.lower()
            for quoted, plain in _NAME.findall(settings["search_path"])
        ] or [DEFAULT_SCHEMA]
        statements = sql.SQL("SET LOCAL search_path = {}; SET LOCAL lock_timeout = {}").format(
            sql.SQL(", ").join(map(sql.Identifier, path)), settings["lock_timeout"]
        )
        return cls(
            _DEFAULTS | given | {"autocommit": True},
            statements.as_string(),
            path[0],
            f"postgresql://{_resolved(given)} ({path[0]})",
        )


def _resolved(given: dict[str, Any]) -> str:
    """Return `host:port/database` without connecting, so that it is the same in an outage.

    The URL alone may name a service, or nothing at all. libpq fills in the rest, and then stops at
    the invalid `sslmode` before it touches the network.
    """
    attempt = pq.PGconn.connect_start(make_conninfo("", **given | {"sslmode": "stop"}).encode())
    host, port, database = map(os.fsdecode, (attempt.host, attempt.port, attempt.db))
    attempt.finish()
    return f"{host}:{port or 5432}/{database}"
