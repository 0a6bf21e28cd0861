"""The tuning cache: a file for each key, replaced whole, so that writers need no lock."""

import functools
import hashlib
import json
import os
import uuid
import warnings
from dataclasses import astuple
from pathlib import Path

from accy.folders import cache_folder, chosen_folder
from accy.tuning.key import TuningKey
from accy.tuning.record import Record, as_json, parse


class NotStoredWarning(RuntimeWarning):
    pass


class Records:
    """Lists and reads records once, so that a call's schedule changes only if its program tunes."""

    def __init__(self) -> None:
        self._listing = functools.cache(_listing)
        self._known: dict[Path, Record | None] = {}
        self._changes = 0
        # Every call at a new size asks, and working out a key's path is slow.
        self._found = functools.lru_cache(1024)(lambda key, revision: self._look_up(key))
        self.has_any = functools.lru_cache(64)(lambda fingerprint, revision: self._any(fingerprint))

    @property
    def revision(self) -> object:
        """Plans that were made at another revision are stale."""
        return self._changes, chosen_folder()

    def find(self, key: TuningKey) -> Record | None:
        return self._found(key, self.revision)

    def _any(self, fingerprint: str) -> bool:
        folder = _folder() / fingerprint
        return bool(self._listing(folder)) or any(path.parent == folder for path in self._known)

    def _look_up(self, key: TuningKey) -> Record | None:
        path = _path_of(key)
        if path in self._listing(path.parent) and path not in self._known:
            self._known[path] = _read(path)
        return self._known.get(path)

    def reject(self, record: Record, reason: str) -> None:
        path = _path_of(record.key)
        self._known[path] = None
        self._found.cache_clear()
        _warn_unusable(path, reason)

    def add(self, record: Record) -> None:
        path = _path_of(record.key)
        self._known[path] = record
        self._changes += 1
        draft = path.with_suffix(f".{uuid.uuid4().hex}.draft")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with draft.open("w", encoding="utf-8") as file:
                    json.dump(as_json(record), file, indent=2)
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
        except OSError as error:
            warnings.warn(
                f"accy: the tuning record cannot be stored ({error}); set ACCY_CACHE_DIR to a "
                "folder that can be written, and has room",
                NotStoredWarning,
                stacklevel=1,
            )

    def stored(self, fingerprint: str | None = None) -> list[Record]:
        """The records on disk for one kind of device, or for all."""
        records = map(_read, _folder().glob(f"{fingerprint or '*'}/*.json"))
        return sorted(filter(None, records), key=lambda record: astuple(record.key))

    def clear(self, fingerprint: str | None = None) -> int:
        """Deletes them, and the drafts of writers that were killed. Returns how many records."""
        paths = list(_folder().glob(f"{fingerprint or '*'}/*"))
        for path in paths:
            path.unlink(missing_ok=True)
        self._listing.cache_clear()
        self._known.clear()
        self._changes += 1
        return sum(path.suffix == ".json" for path in paths)


def _folder() -> Path:
    return cache_folder() / "tuning"


def _listing(folder: Path) -> set[Path]:
    try:
        return set(folder.iterdir())
    except OSError:
        return set()


def _path_of(key: TuningKey) -> Path:
    digest = hashlib.sha256(json.dumps(astuple(key)).encode()).hexdigest()[:16]
    return _folder() / key.fingerprint / f"{digest}.json"


def _read(path: Path) -> Record | None:
    try:
        record = parse(path.read_bytes())
        if _path_of(record.key) != path:
            raise ValueError("it is for another key")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, TypeError, ValueError) as error:
        _warn_unusable(path, str(error))
        return None
    return record


def _warn_unusable(path: Path, reason: str) -> None:
    warnings.warn(
        f"accy: the tuning record {path} is ignored, as {reason}; tune again, or run: "
        "accy tune --clear",
        RuntimeWarning,
        stacklevel=1,
    )


RECORDS = Records()
