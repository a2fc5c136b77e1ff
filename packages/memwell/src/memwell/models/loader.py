"""Loading the built-in models in the background, once for the process."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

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

Model = TypeVar("Model")

_RETRY_SECONDS = 60.0
_DOWNLOAD_SECONDS = 120.0  # after this long, a download no longer holds up a flush

# A forked child may neither use nor free its parent's sessions.
_inherited: list[object] = []


def loader_for(folder: Path | None = None, cache: Path | None = None) -> "ModelLoader":
    """Return the loader for a folder of files, or else for a download cache. It starts at once."""
    place = files.folder_of(files.ENGLISH, folder, cache)
    loader = shared(("model", place), lambda: ModelLoader(place, download=folder is None))
    loader.start()
    return loader


class Loader(ForkAware, Generic[Model]):
    """Holds one model. With `download`, it first fetches the files that `folder` lacks."""

    source: files.Source
    _warning: str
    _model: Model | None = None

    def __init__(self, folder: Path, open: Callable[[Path], Model], *, download: bool) -> None:
        self.folder = folder
        self._open = open
        self._download = download
        self._warned = False
        super().__init__()

    def renew(self) -> None:
        if self._model:
            _inherited.append(self._model)
        self._model = None
        self._lock, self._opening = threading.Lock(), threading.Lock()
        self._idle = threading.Event()
        self._idle.set()
        self._started = -_RETRY_SECONDS
        self._tried: object = None
        self._downloading = self._waited = False
        self.problem = "it is still loading"

    @property
    def ready(self) -> bool:
        return self._model is not None

    def start(self) -> None:
        """Begin loading unless that is done, under way, or just failed on these files."""
        if self._begin() and not start_daemon("memwell-model", self._load):
            self._idle.set()

    def require(self) -> Model:
        """Wait for the model, or raise `Deferred`."""
        for _ in range(2):  # a load under way may have begun before the files were all there
            if self._model is None:
                self.start()
                self._idle.wait(seconds_until(self._started + _DOWNLOAD_SECONDS))
        if self._model is None:
            self.warn()
            raise Deferred(f"The embedding model is not ready: {self.problem}")
        return self._model

    def warn(self) -> None:
        """Log, once, that the model is not there."""
        with self._lock:
            warned, self._warned = self._warned, True
        if not warned:
            faults.logger.warning("%s The cause: %s", self._warning, self.problem)

    def _begin(self) -> bool:
        """Say whether to try now. If so, the caller sees to it that `_load` runs."""
        with self._lock:
            if self._model or not self._idle.is_set():
                return False
            sizes = files.sizes(self.folder, self.source)
            attempt = (sizes, self._download)
            if attempt == self._tried and time.monotonic() < self._started + _RETRY_SECONDS:
                return False
            self._started, self._tried = time.monotonic(), attempt
            if self._download and None in sizes:
                self._downloading, self.problem = True, "it is still downloading"
            self._idle.clear()
            return True

    def _load(self) -> None:
        try:
            if self._downloading:
                with fork_guard:
                    from memwell.models.download import download
                download(self.source, self.folder)
                self._downloading = False
            self._open_once()
        except Exception as error:  # noqa: BLE001 - whatever it is, keywords still work
            self.problem = faults.describe(error)
        finally:
            self._downloading = False
            self._idle.set()

    def _open_once(self) -> None:
        if lacking := files.missing(self.folder, self.source):
            raise FileNotFoundError(f"{self.folder} lacks {', '.join(lacking)}")
        with fork_guard, self._opening:
            self._model = self._model or self._open(self.folder)


class ModelLoader(Loader["MiniLM"]):
    """Loads the English model, which every store needs."""

    source = files.ENGLISH
    _warning = (
        "The embedding model is not ready, so recall is by keyword and new facts wait for it. "
        "Turns are stored as usual."
    )

    def __init__(self, folder: Path, *, download: bool) -> None:
        super().__init__(folder, _open_english, download=download)

    def for_recall(self, deadline: float) -> "MiniLM | None":
        """Wait for a load from the disk; for a download, only the first time."""
        if self._model is None:
            self.start()
            if not (self._downloading and self._waited):
                self._idle.wait(seconds_until(deadline))
                self._waited = True
            if self._model is None:
                self.warn()
        return self._model


def _open_english(folder: Path) -> "MiniLM":
    tokenizer = Tokenizer(folder)
    from memwell.models.minilm import MiniLM  # by now the caller has imported it

    return MiniLM(folder, tokenizer)
