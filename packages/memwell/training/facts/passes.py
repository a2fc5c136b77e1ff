"""The built-in models with their passes kept on the disk, so that a second fit starts at once."""

import sqlite3
from pathlib import Path
from zlib import crc32

import numpy as np

from memwell.models.minilm import Encoder, Floats
from memwell.models.reading import Reader, Reading

FILE = Path(__file__).parents[4] / "build/passes.db"


class Remembering:
    def __init__(self) -> None:
        self.reader = Reader.complete()
        FILE.parent.mkdir(exist_ok=True)
        self._db = sqlite3.connect(FILE, isolation_level=None, timeout=60)
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = OFF")
        self._db.execute("CREATE TABLE IF NOT EXISTS passes (ids BLOB PRIMARY KEY, vectors BLOB)")
        self._remember(self.reader.english, b"")
        self._remember(self.reader.multilingual(), b"m")

    def reading(self, text: str, english_share: float) -> Reading:
        """MiniLM reads a share of the other languages, as it does while their model is missing."""
        stands_in = crc32(text.encode()) % 100 < 100 * english_share
        return Reading(self.reader.english, text) if stands_in else self.reader.reading(text)

    def _remember(self, model: Encoder, prefix: bytes) -> None:
        compute = model.run

        def run(ids: list[int]) -> Floats:
            key = prefix + np.array(ids, np.int32).tobytes()
            row = self._db.execute("SELECT vectors FROM passes WHERE ids = ?", (key,)).fetchone()
            if row is None:
                row = (compute(ids).astype(np.float16).tobytes(),)
                self._db.execute("INSERT OR IGNORE INTO passes VALUES (?, ?)", (key, *row))
            return (
                np.frombuffer(row[0], np.float16).reshape(-1, model.dimensions).astype(np.float32)
            )

        model.run = run
