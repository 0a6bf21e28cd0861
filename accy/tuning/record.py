"""A tuning record, and its stored form."""

import json
from dataclasses import asdict, dataclass

from accy.model.schedule import Schedule, as_stored
from accy.tuning.key import TuningKey

FORMAT = "accy.tuning-record"
VERSION = 1


@dataclass(frozen=True)
class Record:
    """The schedule that won for a key. Times are medians in seconds, on the worst workload."""

    key: TuningKey
    device: str  # Its name, for people. The key has its fingerprint.
    schedule: Schedule
    seconds: float
    runner_up_seconds: float | None  # None if only one candidate was right.
    default_seconds: float | None  # None if the default was wrong.
    samples: int

    @property
    def gain(self) -> float | None:
        """How many times as fast as the default the winner is."""
        return self.default_seconds and self.default_seconds / self.seconds


def as_json(record: Record) -> dict[str, object]:
    parts = {"key": stored_key(record.key), "schedule": as_stored(record.schedule)}
    return {"format": FORMAT, "version": VERSION, **asdict(record), **parts}


def stored_key(key: TuningKey) -> dict[str, object]:
    """A file's name is a digest of these, in this order."""
    *names, buckets = asdict(key).items()
    return dict([*names, ("version", VERSION), buckets])


def parse(stored: bytes) -> Record:
    """Raises ValueError, which says what is wrong."""
    try:
        fields = json.loads(stored)
        form = fields.pop("format"), fields.pop("version")
        if form != (FORMAT, VERSION):
            raise ValueError(f"it is {form[0]} version {form[1]!r}, and this accy reads {VERSION}")
        key, schedule = fields.pop("key"), fields.pop("schedule")
        if key.pop("version") != VERSION:
            raise ValueError("its key is of another version")
        key = TuningKey(**key | {"buckets": tuple(key["buckets"])})
        if "delays" in schedule:
            first, later = schedule["delays"]
            schedule["delays"] = first, later
        record = Record(key=key, schedule=Schedule(**schedule), **fields)
        counts = record.schedule.threads, record.schedule.items, *key.buckets
        counts += schedule.get("resident", 1), *schedule.get("delays", ())
        times = record.seconds, record.runner_up_seconds or 1, record.default_seconds or 1
        names = record.device, record.schedule.algorithm, key.family, key.operation, key.dtype
        if {*map(type, counts)} != {int} or {*map(type, names)} != {str} or not min(times) > 0:
            raise ValueError("a field has an impossible value")
    except (AttributeError, KeyError, TypeError, RecursionError, json.JSONDecodeError) as error:
        raise ValueError(f"it is damaged: {error!r}") from error
    return record
