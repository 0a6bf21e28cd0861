"""What a tuning record is filed under."""

import functools
import hashlib
import json
from dataclasses import dataclass

from accy.model.device import Target


@dataclass(frozen=True)
class TuningKey:
    """Holds nothing that a schedule chooses, or the candidates would not compete."""

    fingerprint: str
    family: str
    operation: str
    dtype: str
    buckets: tuple[int, ...]


@functools.lru_cache(64)
def fingerprint(device: Target) -> str:
    """The same in every process, for the same model of device and driver."""
    facts = [
        device.kind,
        device.family,
        device.name,
        device.vendor_id,
        device.device_id,
        device.driver,
    ]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]


def bucket(extent: int) -> int:
    """The extent rounded up to a power of two, so that a record serves nearby sizes."""
    return 1 << max(extent - 1, 0).bit_length()
