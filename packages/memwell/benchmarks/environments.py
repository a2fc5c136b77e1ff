"""Each system's own environment, built with uv and kept between runs, and running a trial in it."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
from systems import Setup

from integrations_common.contract.ids import seed
from memwell.models import files
from memwell.models.download import download
from memwell.settings import Settings

# Chroma cannot yet use tokenizers 1.0.
_MODEL = ("numpy==2.4.6", "onnxruntime==1.32.0", "tokenizers==0.23.3")
_BASELINES = ("bm25s==0.3.18", "pystemmer==3.1.0", *_MODEL)
PINS = {
    "mem0": (
        "mem0ai==2.2.1",
        "qdrant-client==1.21.0",
        "fastembed==0.10.1",
        "spacy==3.8.21",
        *_MODEL,
    ),
    "MemPalace": ("mempalace==3.11.0", "chromadb==1.5.9", *_MODEL),
    "BM25": _BASELINES,
    "cosine": _BASELINES,
}
_SPACY_MODEL = (
    "https://github.com/explosion/spacy-models/releases/download/"
    "en_core_web_sm-3.8.0/en_core_web_sm-3.8.0-py3-none-any.whl"
)
_OFFLINE = {
    "ANONYMIZED_TELEMETRY": "False",
    "MEM0_TELEMETRY": "False",
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
}
_TRIAL = Path(__file__).with_name("trial.py")


@dataclass(frozen=True)
class Runner:
    """Runs trials of one system."""

    name: str
    python: Path
    model: Path
    spacy_model: Path | None
    multilingual: bool = False

    @classmethod
    def prepare(cls, name: str, cache: Path, spacy_model: Path | None) -> "Runner":
        settings = Settings.from_environment()
        model = settings.model_dir or files.cached_folder(settings.model_cache)
        if files.missing(model) and not settings.model_dir:
            download(files.ENGLISH, model)
        if name == "memwell":
            return cls(name, Path(sys.executable), model, None)
        extra = [_SPACY_MODEL] if name == "mem0" and not spacy_model else []
        return cls(name, _environment(cache, [*PINS[name], *extra]), model, spacy_model)

    def with_both_models(self, cache: Path) -> "Runner":
        """Only memwell reads the multilingual model. The peers keep to the smaller MiniLM."""
        folder = cache / "models"
        command = [sys.executable, "-m", "memwell", "models", "--to", str(folder)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return replace(self, model=folder, multilingual=True)

    def __call__(self, trial: str, store: Path, given: object) -> Any:
        # A home of its own: no developer's settings are read, and no peer leaves files behind.
        env = _OFFLINE | {"HOME": str(store), "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
        env["MEMWELL_MODEL_DIR"] = str(self.model)
        if not self.multilingual:
            env["MEMWELL_MULTILINGUAL"] = "off"  # the peers have only MiniLM too
        setup = Setup(store, *(self.model / name for name in files.FILES), self.spacy_model)
        with tempfile.NamedTemporaryFile() as job:
            pickle.dump((self.name, trial, setup, given), job)
            job.flush()
            done = subprocess.run(
                [self.python, _TRIAL, job.name], env=env, capture_output=True, text=True
            )
        if done.returncode:
            raise click.ClickException(f"{self.name} failed:\n{done.stderr[-3000:]}")
        return json.loads(done.stdout)


def _environment(cache: Path, requirements: list[str]) -> Path:
    folder = cache / f"env-{seed(sys.version, *requirements)[:12]}"
    python, ready = folder / "bin" / "python", folder / "ready"
    if not ready.exists():
        click.echo(f"Installing {requirements[0]}", err=True)
        uv = [os.environ.get("UV", "uv"), "--quiet"]
        try:
            subprocess.run([*uv, "venv", "--clear", "-p", sys.executable, folder], check=True)
            install = ["pip", "install", "--compile-bytecode", "-p", str(python), *requirements]
            subprocess.run([*uv, *install], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise click.ClickException(
                f"uv could not install {requirements[0]}. If spaCy's model cannot be downloaded "
                "here, pass --spacy-model."
            ) from error
        ready.touch()
    return python
