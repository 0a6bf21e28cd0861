"""Which values of a parameter each sweep takes, and the sizes that suit a device."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

SMALLEST = 10  # Sizes are given as powers of two.
_POWERS = {"cpu": [15, 20, 24], "vulkan": [13, 16, 19, 22, 24], "cuda": [16, 20, 24, 26, 28]}


@dataclass(frozen=True)
class Values:
    default: Sequence
    more: Sequence = ()  # What the full sweep adds.
    smoke: Sequence | None = None  # If not the first of the default.

    def of(self, sweep):
        if sweep == "smoke":
            return self.default[:1] if self.smoke is None else self.smoke
        more = [value for value in self.more if value not in self.default]
        return [*self.default, *more] if sweep == "full" else self.default


def on_the_cpu(default, smoke=None):
    """Values for a sweep that no other device takes."""
    return lambda device: Values(default, smoke=smoke) if device.kind == "cpu" else []


def large(device):
    """The size at which shapes and distributions are compared: past the device's caches."""
    return Values([_large(device)], smoke=[SMALLEST])


def large_to_sort(device):
    """A quarter of that, for sorts, selections and ids, whose peers are slow."""
    return Values([_large(device) - 2], smoke=[SMALLEST])


def large_on_a_gpu(device):
    """For sweeps that say most about a GPU. A processor takes them only in the full sweep."""
    on_processor = device.kind == "cpu" or device.software
    return Values([] if on_processor else [_large(device)], [_large(device)], smoke=[])


def sizes(device):
    return _up_to(_limit(device), _POWERS[device.kind])


def sizes_to_sort(device):
    powers = [power for power in _POWERS[device.kind] if power <= _large(device) - 2]
    return _up_to(_limit(device) - 1, powers)  # Indices take twice the room of keys.


def few_sizes(device):
    return _up_to(_large(device), [16, 20, 24] if device.kind == "cuda" else [16, 22])


def _up_to(limit, powers):
    default = [SMALLEST, *(power for power in powers if power <= limit)]
    return Values(default, range(SMALLEST, limit + 1))


def _large(device):
    return min(26 if device.kind == "cuda" else 24, _limit(device))


def _limit(device):
    """The most float32 that fit, with room for the peers' copies and the right answer."""
    most = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 96
    if device.kind != "cpu":
        # On CUDA, the limit of a buffer is the whole memory.
        most = min(most, device.limits.buffer_bytes // (64 if device.kind == "cuda" else 4))
    return min(most.bit_length() - 1, 30)
