"""Loading the built-in model in the background, once for the process."""

import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING

from integrations_common.contract.errors import Deferred
from integrations_common.engine_support import (
    ForkAware,
    faults,
    fork_guard,
    seconds_until,
    shared,
    start_daemon,
)
from memwell.models import files
from memwell.models.tokenizer import Tokenizer

if TYPE_CHECKING:
    from memwell.models.minilm import MiniLM

_RETRY_SECONDS = 60.0
_DOWNLOAD_SECONDS = 120.0  # after this long, a download no longer holds up a flush

# A forked child may neither use nor free its parent's session.
_inherited: list["MiniLM"] = []


def loader_for(folder: Path | None = None, cache: Path | None = None) -> "ModelLoader":
    """Return the loader for a folder of files, or else for a download cache. It starts at once."""
    place = folder or files.cached_folder(cache)
    loader = shared(("model", place), lambda: ModelLoader(place, cache, download=folder is None))
    loader.start()
    return loader


class ModelLoader(ForkAware):
    _model: "MiniLM | None" = None

    def __init__(self, folder: Path, cache: Path | None, *, download: bool) -> None:
        self.folder = folder
        self._cache = cache
        self._download = download
        self._warned = False
        super().__init__()

    def renew(self) -> None:
        if self._model:
            _inherited.append(self._model)
        self._model = None
        self._lock = threading.Lock()
        self._idle = threading.Event()
        self._idle.set()
        self._started = -_RETRY_SECONDS
        self._tried: list[int | None] = []
        self._downloading = self._waited = False
        self.problem = "it is still loading"

    @property
    def ready(self) -> bool:
        return self._model is not None

    def start(self) -> None:
        """Begin loading unless that is done, under way, or just failed on these files."""
        with self._lock:
            if self._model or not self._idle.is_set():
                return
            sizes = files.sizes(self.folder)
            if sizes != self._tried or time.monotonic() > self._started + _RETRY_SECONDS:
                self._started, self._tried = time.monotonic(), sizes
                self._idle.clear()
                if not start_daemon("memwell-model", self._load):
                    self._idle.set()

    def for_recall(self, deadline: float) -> "MiniLM | None":
        """Wait for a load from the disk; for a download, only the first time."""
        if self._model is None:
            self.start()
            if not (self._downloading and self._waited):
                self._idle.wait(seconds_until(deadline))
                self._waited = True
            if self._model is None:
                self._warn()
        return self._model

    def require(self) -> "MiniLM":
        """Wait for the model, or raise `Deferred`."""
        for _ in range(2):  # a load under way may have begun before the files were all there
            if self._model is None:
                self.start()
                self._idle.wait(seconds_until(self._started + _DOWNLOAD_SECONDS))
        if self._model is None:
            self._warn()
            raise Deferred(f"The embedding model is not ready: {self.problem}")
        return self._model

    def _warn(self) -> None:
        with self._lock:
            warned, self._warned = self._warned, True
        if not warned:
            faults.logger.warning(
                "The embedding model is not ready, so recall is by keyword and new facts wait "
                "for it. Turns are stored as usual. The cause: %s",
                self.problem,
            )

    def _load(self) -> None:
        try:
            if files.missing(self.folder):
                self._fetch()
            with fork_guard:
                tokenizer = Tokenizer(self.folder)
                from memwell.models.minilm import MiniLM  # by now the caller has imported it

                self._model = MiniLM(self.folder, tokenizer)
        except Exception as error:  # noqa: BLE001 - whatever it is, keywords still work
            self.problem = faults.describe(error)
        finally:
            self._downloading = False
            self._idle.set()

    def _fetch(self) -> None:
        if not self._download:
            raise FileNotFoundError(f"{self.folder} lacks {', '.join(files.missing(self.folder))}")
        self._downloading, self.problem = True, "it is still downloading"
        files.download(self._cache)
        self._downloading = False
