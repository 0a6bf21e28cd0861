"""Makes calls of ever new sizes, and prints samples of Python's live blocks and resident KiB."""

import functools
import gc
import importlib
import json
import resource
import sys
from pathlib import Path

device, calls, largest, shrink = sys.argv[1], *map(int, sys.argv[2:])

import numpy as np  # noqa: E402

if shrink:  # Bounded caches then fill early. One with no bound stays as it is.
    lru_cache = functools.lru_cache
    functools.lru_cache = lambda maxsize=128, typed=False: lru_cache(maxsize and shrink, typed)
work = importlib.import_module("tests.stress.work")
if shrink:
    for name in ("arguments.greatest", "operations.framework.repeats", "vulkan.recorder"):
        sys.modules[f"accy.{name}"]._KEPT = shrink
if device == "emulator":
    device, sys.modules["cupy"] = "cuda", importlib.import_module("tests.emulator.cupy")

random, samples = np.random.default_rng(0), []
for done in range(1, calls + 1):
    size = int(np.exp(random.uniform(np.log(200), np.log(largest))))
    work.check(work.CALLS[done % len(work.CALLS)], device, size, done)
    if done % (calls // 20) == 0:
        gc.collect()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        samples.append((sys.getallocatedblocks(), pages * resource.getpagesize() // 1024))
print(json.dumps(samples))
