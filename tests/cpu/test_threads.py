"""The helper threads: they work, leave when idle, and give the bits that the caller alone would."""

import sys

import pytest

from tests.support import run_cleanly

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")

PREAMBLE = """
import os, time, numpy as np, accy
x = np.ones(2**22, "float32")
def helpers():
    return len(os.listdir("/proc/self/task")) - 1
def is_helped():
    for _ in range(200):
        accy.sum(x)
        if helpers():
            return True
"""


def printed(program):
    return run_cleanly("-c", PREAMBLE + program, ACCY_NUM_THREADS="3").split()


def test_an_idle_process_has_none():
    program = """
print(is_helped())
deadline = time.monotonic() + 60
while helpers() and time.monotonic() < deadline:
    time.sleep(0.01)
print(helpers(), is_helped())
"""
    assert printed(program) == ["True", "0", "True"]


def test_a_child_that_is_forked_in_the_middle_of_a_call_gets_its_own():
    program = """
import threading, warnings
warnings.simplefilter("ignore", DeprecationWarning)
def work():
    while True:
        accy.sum(x)
is_helped()
threading.Thread(target=work, daemon=True).start()
for _ in range(5):
    if not os.fork():
        print(is_helped() and accy.sum(x) == x.size, flush=True)
        os._exit(0)
    os.wait()
"""
    assert printed(program) == ["True"] * 5


def test_they_flush_subnormals_only_while_the_caller_does():
    program = """
import torch
tiny, doubled = np.full(2**22, 2.0**-140, "float32"), accy.fuse(lambda x: x + x)
counts = set()
for flushes in (False, True) * 10:
    can_flush = torch.set_flush_denormal(flushes)
    kept = np.count_nonzero(doubled(tiny).view("uint32"))
    counts.add(kept == (0 if flushes and can_flush else tiny.size))
print(*counts)
"""
    assert printed(program) == ["True"]
