"""The schedules that won, by tuning key."""

from dataclasses import dataclass

from accy.model.schedule import Schedule
from accy.tuning.key import TuningKey


@dataclass(frozen=True)
class Record:
    key: TuningKey
    schedule: Schedule


class Records:
    def __init__(self) -> None:
        self._records: dict[TuningKey, Record] = {}
        self.revision = 0  # Plans that were made at another revision are stale.

    def find(self, key: TuningKey) -> Record | None:
        return self._records.get(key)

    def add(self, record: Record) -> None:
        self._records[record.key] = record
        self.revision += 1


RECORDS = Records()
