"""Fills a capped address space with arrays, and goes on after each refusal."""

import resource
from pathlib import Path

import numpy as np

import accy

LENGTH = 2**22


def room_for(nbytes):
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + nbytes, resource.RLIM_INFINITY))


x = accy.asarray(np.ones(LENGTH, "float32"), "vulkan")
accy.cumsum(x)
# Steps of an odd size make the limit fall at different points of a call.
for mebibytes in range(40, 80, 7):
    room_for(mebibytes * 2**20)
    held = []
    try:
        while True:
            held.append(accy.cumsum(x))
    except accy.DeviceLimitExceeded as error:
        print(error)
    del held[1:]
    assert np.asarray(accy.cumsum(x))[-1] == np.asarray(held[0])[-1] == LENGTH
