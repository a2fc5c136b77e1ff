"""The flags, and where each file goes."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from integrations_common import ConfigurationError

DEFAULT_PREFIX = "MEMWELL_"

Folder = str | os.PathLike[str]


class _Variables(BaseSettings):
    model_config = SettingsConfigDict(
        env_file=".env", env_file_encoding="utf-8-sig", env_ignore_empty=True, extra="ignore"
    )

    use_native_dbgpt_memory: bool = True
    use_native_dbgpt_prompt: bool = True
    data_root: str = ""
    storage_path: str = ""
    env: str = ""
    developer_mode: bool = False

    @field_validator("*", mode="before")
    @classmethod
    def _trimmed(cls, value: object) -> object:
        return value.strip() if isinstance(value, str) else value


@dataclass(frozen=True, slots=True)
class Settings:
    """`product` is the prefix as a word: `KAMIDSO_` gives `kamidso`."""

    product: str
    root: Path
    native_memory: bool
    native_prompt: bool
    development: bool

    @classmethod
    def load(cls, env_prefix: str, data_root: Folder | None) -> "Settings":
        """Read the environment and, for what it does not set, `.env` in the working directory."""
        if not re.fullmatch(r"[A-Za-z]\w*", env_prefix, re.ASCII):
            raise ConfigurationError(f"env_prefix is a name such as 'ACME_'; got {env_prefix!r}.")
        product = env_prefix.rstrip("_")
        try:
            found = _Variables(_env_prefix=f"{product}_")  # type: ignore[call-arg]
        except UnicodeDecodeError:
            raise ConfigurationError("The .env file is not UTF-8. Save it as UTF-8.") from None
        except ValidationError as error:
            first = error.errors()[0]
            name = f"{product}_{first['loc'][0]}".upper()
            raise ConfigurationError(f"{name} is 1 or 0; got {first['input']!r}.") from None
        root = Path(data_root or found.data_root or found.storage_path or "data")
        return cls(
            product.lower(),
            root.expanduser().resolve(),
            found.use_native_dbgpt_memory,
            found.use_native_dbgpt_prompt,
            found.developer_mode or found.env.lower() == "development",
        )

    @property
    def vectors(self) -> Path:
        return self.root / "vectors" / "chromadb"

    @property
    def snapshots(self) -> Path:
        return self.root / "runtime" / "op_snapshots"

    @property
    def meta(self) -> Path:
        return self.root / "meta"

    @property
    def engine_db(self) -> Path:
        return self.meta / f"{self.product}-engine.db"

    @property
    def facts_db(self) -> Path:
        return self.meta / "memwell.db"

    @property
    def sieve_db(self) -> Path:
        return self.meta / "memwell-sieve.db"

    @property
    def service_outbox(self) -> Path:
        return self.meta / "memwell-outbox.db"

    @property
    def models(self) -> Path:
        return self.root / "models"


def private_folder(path: Path) -> Path:
    """Make a folder that only this account can enter, unless it is there."""
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigurationError(
            f"Cannot make {path}: {error.strerror}. Choose a data root that is a writable folder."
        ) from error
    return path
