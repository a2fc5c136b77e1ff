"""The engine's settings, from the environment and from a URL's query."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from integrations_common.contract.errors import ConfigurationError

MODEL_CACHE = "?model_cache="
"""What follows this in a SQLite URL is the folder for `Settings.model_cache`."""


@dataclass(frozen=True, slots=True)
class Endpoint:
    """An OpenAI-compatible service. `url` usually ends in `/v1`."""

    url: str
    model: str
    api_key: str | None = field(default=None, repr=False)

    @classmethod
    def from_environment(cls, prefix: str) -> "Endpoint | None":
        url, model, key = (os.environ.get(f"{prefix}_{x}") for x in ("URL", "MODEL", "API_KEY"))
        if url and model:
            return cls(url, model, key or None)
        if url or model or key:
            raise ConfigurationError(f"Set both {prefix}_URL and {prefix}_MODEL, or neither.")
        return None


@dataclass(frozen=True, slots=True)
class Settings:
    """Each field is `MEMWELL_` and its name in the environment."""

    model_dir: Path | None = None
    """A folder with the built-in models' files. Nothing is then downloaded."""

    model_cache: Path | None = None
    """Where the built-in models are downloaded to, in place of the hub's own cache."""

    embedder: Endpoint | None = None
    llm: Endpoint | None = None

    multilingual: str = "auto"
    """`auto` downloads the multilingual model when it is needed, `local` uses it only if it is on
    the disk, and `off` never uses it."""

    @classmethod
    def from_environment(cls, model_cache: str | None = None) -> "Settings":
        return cls(
            _folder(os.environ.get("MEMWELL_MODEL_DIR")),
            _folder(model_cache or os.environ.get("MEMWELL_MODEL_CACHE")),
            Endpoint.from_environment("MEMWELL_EMBEDDER"),
            Endpoint.from_environment("MEMWELL_LLM"),
            _choice("MEMWELL_MULTILINGUAL", "auto", "local", "off"),
        )


def sqlite_path(url: str) -> Path | None:
    """Return the file that a SQLite URL names, or None for another kind of URL."""
    if not url.lower().startswith("sqlite://"):
        return None
    # The rest of the URL is the path as it is typed, so that `%`, `#` and `?` need no escape.
    location = url[len("sqlite://") :].partition(MODEL_CACHE)[0]
    if not location.startswith("/") or location in ("/", "/:memory:"):
        raise ConfigurationError(
            "A SQLite URL names a file: sqlite:///relative.db or sqlite:////absolute.db."
        )
    return Path(location[1:]).expanduser().resolve()


def index_bytes() -> int:
    """Return how much RAM the indexes of all users in this process may take together."""
    megabytes = os.environ.get("MEMWELL_INDEX_MB") or "256"
    if not megabytes.isdecimal() or not int(megabytes):
        raise ConfigurationError(f"MEMWELL_INDEX_MB is a whole number above 0; got {megabytes!r}.")
    return int(megabytes) * 2**20


def _choice(variable: str, *choices: str) -> str:
    """Return the variable's value, or the first choice if it is not set."""
    value = os.environ.get(variable, "").strip().lower() or choices[0]
    if value not in choices:
        raise ConfigurationError(f"{variable} is one of {', '.join(choices)}; got {value!r}.")
    return value


def _folder(value: str | None) -> Path | None:
    return Path(value).expanduser().absolute() if value else None
