import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import accy
from tests.stress import work
from tests.support import run_cleanly


@pytest.fixture
def eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.usefixtures("eager_switching")
def test_eight_threads(device, full):
    shared = accy.asarray(np.ones(3000, "float32"), device)

    def call(number):
        # Few sizes, so that threads meet in the same plans and buffers.
        size = (2000, 3000, 40_000)[number % 3] + (number if full and number % 2 else 0)
        work.check(work.CALLS[number % len(work.CALLS)], device, size, number)
        assert accy.to_numpy(accy.cumsum(shared))[-1] == 3000

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(call, range(4000 if full else 84)))


def test_eight_threads_make_the_first_call_with_an_empty_cache(tmp_path):
    program = """
import threading, accy
from concurrent.futures import ThreadPoolExecutor
together = threading.Barrier(8)
def first(number):
    together.wait()
    return accy.cumsum(accy.asarray([number, 1], "vulkan"))
print([int(accy.to_numpy(each)[1]) for each in ThreadPoolExecutor(8).map(first, range(8))])
"""
    assert run_cleanly("-c", program, ACCY_CACHE_DIR=str(tmp_path)) == f"{[*range(1, 9)]}\n"


def test_a_segment_sort_stays_in_bounds_while_another_thread_moves_the_offsets():
    program = """
import threading, numpy as np, accy
rows = 400_000
x, offsets = np.zeros(rows, "int32"), np.arange(0, rows + 1, 2, dtype="int32")
states = [offsets.copy(), np.append(0, np.minimum(offsets[1:] + 30_000, rows))]
def change():
    while True:
        for state in states:
            offsets[:] = state
threading.Thread(target=change, daemon=True).start()
orders = (accy.segment_argsort(x, offsets, mode="clip") for _ in range(200))
print(all(order.min() >= 0 and order.max() < rows for order in orders))
"""
    assert run_cleanly("-c", program, ACCY_NUM_THREADS="3") == "True\n"
