"""The options that commands share, and the `Memory` that they name."""

import functools
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import click

from integrations_common import ConfigurationError, Memory
from integrations_common.contract.defaults import default_url
from memwell.settings import sqlite_path

DEFAULT_USER = "default"
"""Whose memory a local file's commands use when nobody is named."""

_RECALL_SECONDS = 300.0  # a person would rather wait than get less, even for the model's download

backend_option = click.option(
    "--backend",
    "-b",
    metavar="URL",
    help="Where memory is kept. Default: MEMWELL_URL, else a file in your data folder.",
)
user_option = click.option(
    "--user",
    "-u",
    envvar="MEMWELL_USER",
    metavar="ID",
    help=f"Whose memory. Default: MEMWELL_USER, else '{DEFAULT_USER}' in a local file.",
)
tenant_option = click.option(
    "--tenant",
    envvar="MEMWELL_TENANT",
    metavar="ID",
    help="The tenant that the user belongs to. Default: MEMWELL_TENANT, else none.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


def age(text: str) -> timedelta:
    """Read a number of hours, days or weeks. A bare number is refused: a guess could delete."""
    if not (found := re.fullmatch(r"([1-9][0-9]{0,3}) ?([hdw])", text.strip().lower())):
        raise click.BadParameter("Give 1 to 9999 hours, days or weeks, as in 48h, 90d or 12w.")
    return int(found[1]) * timedelta(hours={"h": 1, "d": 24, "w": 168}[found[2]])


@dataclass(frozen=True, slots=True)
class Target:
    """What `--user`, `--tenant` and `--backend` say. Nothing is opened until `open`."""

    user: str | None
    tenant: str | None
    backend: str | None
    namespace: str | None = None

    @property
    def url(self) -> str:
        return default_url() if self.backend is None else self.backend

    @property
    def user_id(self) -> str:
        if self.user is not None:
            return self.user
        # People who share a service must not fall into one memory by leaving an option out.
        if sqlite_path(self.url) is None and "://" in self.url:
            raise ConfigurationError("Say whose memory it is: pass --user or set MEMWELL_USER.")
        return DEFAULT_USER

    @property
    def who(self) -> str:
        tenant = f" of tenant {self.tenant!r}" if self.tenant else ""
        namespace = f" in namespace {self.namespace!r}" if self.namespace else ""
        return f"user {self.user_id!r}{tenant}{namespace}"

    def existing_url(self) -> str:
        """Return the URL, unless it may be mistyped: opening a missing file would make one."""
        typed = self.backend or os.environ.get("MEMWELL_URL")
        if typed and (path := sqlite_path(typed)) and not path.exists():
            raise ConfigurationError(
                f"There is no memory file at {path}. Check the path, or start one with "
                "`memwell remember` or `memwell import`."
            )
        return self.url

    def open(self, *, create: bool = False, shared: Iterable[str] = ()) -> Memory:
        """Return a `Memory` whose failures raise. Only with `create` is a new file made."""
        return Memory(
            self.user_id,
            self.url if create else self.existing_url(),
            tenant_id=self.tenant,
            namespace=self.namespace,
            shared=shared,
            on_error="raise",
            recall_timeout=_RECALL_SECONDS,
        )


def target_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--user`, `--tenant` and `--backend`, and pass them on as the argument `target`."""

    @user_option
    @tenant_option
    @backend_option
    @functools.wraps(command)
    def with_target(user: str | None, tenant: str | None, backend: str | None, **rest: Any) -> None:
        command(target=Target(user, tenant, backend), **rest)

    return with_target


def namespace_options(command: Callable[..., None]) -> Callable[..., None]:
    """Like `target_options`, with `--namespace` too. It is not for what covers a whole user."""

    @target_options
    @click.option("--namespace", metavar="NAME", help="A part of the user's memory. Default: all.")
    @functools.wraps(command)
    def in_namespace(target: Target, namespace: str | None, **rest: Any) -> None:
        command(target=replace(target, namespace=namespace), **rest)

    return in_namespace
