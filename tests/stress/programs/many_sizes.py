"""Makes calls of ever new sizes, or of new functions too, and prints samples of what is kept.

A sample is Python's live blocks, resident KiB, memory mappings, and files in the cache.
"""

import functools
import gc
import importlib
import json
import os
import resource
import sys
from pathlib import Path

kind, device, calls, largest, shrink = *sys.argv[1:3], *map(int, sys.argv[3:])

import numpy as np  # noqa: E402

if shrink:  # Bounded caches then fill early. One with no bound stays as it is.
    lru_cache = functools.lru_cache
    functools.lru_cache = lambda maxsize=128, typed=False: lru_cache(maxsize and shrink, typed)
work = importlib.import_module("tests.stress.work")
if shrink:
    sys.modules["accy.runtime.cache"].KEPT = sys.modules["accy.vulkan.recorder"]._KEPT = shrink
if shrink and kind == "functions":  # Only those calls have a cache of their own.
    sys.modules["accy.kernel_cache"].MOST_KERNELS = shrink
work_list = [work.new_function] if kind == "functions" else work.CALLS
if device == "the CPU's kernels":
    sys.modules["accy.runtime.planner"]._SMALL = 1
if device in ("NumPy", "the CPU's kernels"):
    device = "cpu"
if device == "emulator":
    device, sys.modules["cupy"] = "cuda", importlib.import_module("tests.emulator.cupy")

random, samples = np.random.default_rng(0), []
for done in range(1, calls + 1):
    size = int(np.exp(random.uniform(np.log(200), np.log(largest))))
    work.check(work_list[done % len(work_list)], device, size, done)
    if done % (calls // 20) == 0:
        gc.collect()
        sys._clear_type_cache()  # It keeps some thousands of names alive, and fills slowly.
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        blocks, kibibytes = sys.getallocatedblocks(), pages * resource.getpagesize() // 1024
        mappings = Path("/proc/self/maps").read_text().count("\n")
        files = sum(len(names) for *_, names in os.walk(os.environ["ACCY_CACHE_DIR"]))
        samples.append((blocks, kibibytes, mappings, files))
print(json.dumps(samples))
