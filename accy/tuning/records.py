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
from accy.tuning.migration import keys_for
from accy.tuning.record import Record, as_json, parse, stored_key


class NotStoredWarning(RuntimeWarning):
    pass


class Records:
    """Lists and reads records once, so that a call's schedule changes only if its program tunes."""

    def __init__(self) -> None:
        self._of_devices: dict[Path, dict[TuningKey, Record]] = {}  # By their folders.
        self._changes = 0
        # Every call at a new size asks, and working out the folder is slow.
        self._for = functools.lru_cache(64)(lambda fingerprint, revision: self._load(fingerprint))

    @property
    def revision(self) -> object:
        """Plans that were made at another revision are stale."""
        return self._changes, chosen_folder()

    def has_any(self, fingerprint: str, revision: object) -> bool:
        return bool(self._for(fingerprint, revision))

    def find(self, key: TuningKey) -> Record | None:
        return self._for(key.fingerprint, self.revision).get(key)

    def _load(self, fingerprint: str) -> dict[TuningKey, Record]:
        folder = _folder() / fingerprint
        if folder not in self._of_devices:
            records = [*filter(None, map(_read, sorted(folder.glob("*.json"))))]
            migrated = {key: each for each in records for key in keys_for(each.key)}
            self._of_devices[folder] = migrated | {each.key: each for each in records}
        return self._of_devices[folder]

    def reject(self, record: Record, reason: str) -> None:
        known = self._load(record.key.fingerprint)
        for key in [key for key, each in known.items() if each is record]:
            del known[key]
        _warn_unusable(_path_of(record.key), reason)

    def add(self, record: Record) -> None:
        path = _path_of(record.key)
        self._load(record.key.fingerprint)[record.key] = record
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
        self._of_devices.clear()
        self._changes += 1
        return sum(path.suffix == ".json" for path in paths)


def _folder() -> Path:
    return cache_folder() / "tuning"


def _path_of(key: TuningKey) -> Path:
    digest = hashlib.sha256(json.dumps([*stored_key(key).values()]).encode()).hexdigest()[:16]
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
