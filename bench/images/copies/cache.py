"""Signatures on disk, so that an image is decoded once and its grey copy takes no memory."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path

from bench.images.copies.signatures import Signature

_SAVED_EVERY = 500


class SignatureCache:
    def __init__(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(file)
        self._database.execute("CREATE TABLE IF NOT EXISTS images (key TEXT UNIQUE, content BLOB)")

    def __contains__(self, key: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM images WHERE key = ?", [key]).fetchone())

    def __getitem__(self, key: str) -> Signature:
        row = self._database.execute("SELECT content FROM images WHERE key = ?", [key]).fetchone()
        return Signature.from_bytes(row[0])

    def add(self, signatures: Iterable[tuple[str, Signature]]) -> None:
        """Saves as it goes, so that an interrupted run resumes."""
        for key, signature in signatures:
            row = [key, signature.to_bytes()]
            self._database.execute("INSERT OR IGNORE INTO images VALUES (?, ?)", row)
            if self._database.total_changes % _SAVED_EVERY == 0:
                self._database.commit()

    def close(self) -> None:
        self._database.commit()
        self._database.close()
