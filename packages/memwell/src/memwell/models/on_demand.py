"""Loading the multilingual model, which happens only once some text needs it."""

from pathlib import Path
from typing import TYPE_CHECKING

from integrations_common.engine_support import seconds_until, shared
from memwell.models import files
from memwell.models.loader import Loader

if TYPE_CHECKING:
    from memwell.models.multilingual import Multilingual

_FLUSH_SECONDS = 30.0
"""For this long after a download began, a flush waits for it."""


def multilingual_loader(folder: Path | None = None, cache: Path | None = None) -> "OnDemand":
    """Return the loader for `MEMWELL_MODEL_DIR`, or else for a download cache."""
    place = files.folder_of(files.MULTILINGUAL, folder, cache)
    return shared(("model", place), lambda: OnDemand(place))


class OnDemand(Loader["Multilingual"]):
    """Downloads nothing until `fetch` is called."""

    source = files.MULTILINGUAL
    _warning = (
        "The multilingual model is not ready, so text that is not English is recalled by keyword. "
        "It is read again once the model is there, which `memwell models` fetches at once."
    )

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, _open, download=False)

    def renew(self) -> None:
        super().renew()
        self.problem = f"it is not in {self.folder}"

    @property
    def loaded(self) -> "Multilingual | None":
        return self._model

    @property
    def on_disk(self) -> bool:
        return not files.missing(self.folder, self.source)

    def fetch(self) -> None:
        """Begin to download and load the model, in the background."""
        self._download = True
        self.start()

    def from_disk(self) -> "Multilingual | None":
        """Return the model if its files are there, loading it on this thread if need be.

        The caller may be inside `fork_guard`, where waiting for another thread to enter the guard
        would hold up a fork for ever.
        """
        if self._model is None and self.on_disk:
            if self._begin():
                self._load()
            elif not self._idle.is_set():
                try:
                    self._open_once()
                except Exception:  # noqa: BLE001 - the thread that began the load reports it
                    return None
        return self._model

    def for_recall(self, deadline: float) -> "Multilingual | None":
        """Wait for a load from the disk, but never for a download."""
        if self._model is None and self.on_disk:
            self.start()
            self._idle.wait(seconds_until(deadline))
        return self._model

    def await_download(self, deadline: float | None) -> None:
        """Give a download that has just begun a little time, which on a fast line is enough."""
        patience = _FLUSH_SECONDS if deadline is None else seconds_until(deadline) / 2
        self._idle.wait(min(seconds_until(self._started + _FLUSH_SECONDS), patience))


def _open(folder: Path) -> "Multilingual":
    from memwell.models.multilingual import Multilingual

    return Multilingual(folder)
