"""Forks, exits, and a shared cache."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import run_cleanly, run_python

FORK = """
import os, signal, sys, threading, accy, numpy as np
from tests.emulator import cupy
sys.modules["cupy"], device = cupy, sys.argv[1]
calls = [lambda: accy.cumsum([1, 2], device=device), lambda: accy.cumsum([1, 2])]
{}
if os.fork() == 0:
    signal.alarm(60)
    for call in calls:
        try:
            print(call())
        except accy.DeviceUnavailable as error:
            print("get_context('spawn')" in str(error))
    sys.exit(7)
print(os.waitstatus_to_exitcode(os.wait()[1]), calls[0]())
"""
USED = """
x = accy.asarray(np.ones(50_000, "float32"), device)
accy.cumsum(x)
calls += [lambda: accy.cumsum(x), lambda: accy.to_numpy(x)]
"""
BUSY = """
def work():
    while True:
        accy.cumsum(x)
threading.Thread(target=work, daemon=True).start()
"""
OPENING = """
from accy.runtime import devices
opening = threading.Event()
def slowly(gpu, backend=devices.VulkanBackend):
    opening.set()
    devices.VulkanBackend = backend
    return backend(gpu)
devices.VulkanBackend = slowly
threading.Thread(target=calls[0]).start()
opening.wait()
"""


@pytest.mark.parametrize(
    ("device", "before", "child"),
    [
        pytest.param("vulkan", "accy.devices()", "[1 3], [1 3]", id="vulkan listed"),
        pytest.param("vulkan", OPENING, "True, [1 3]", id="vulkan being opened"),
        pytest.param("vulkan", USED + BUSY, "True, [1 3], True, True", id="vulkan in use"),
        pytest.param("cuda:0", "", "[1 3], [1 3]", id="cuda untouched"),
        pytest.param("cuda:0", "accy.devices()", "True, [1 3]", id="cuda listed"),
        pytest.param("cuda:0", USED, "True, [1 3], True, True", id="cuda used"),
    ],
)
def test_a_forked_child_gets_a_result_or_the_way_out_and_exits(device, before, child):
    output = run_cleanly("-c", FORK.format(before), device)
    assert output.splitlines() == [*child.split(", "), "7 [1 3]"]


def test_exit_with_arrays_alive_and_logging_untouched():
    program = """
import logging, accy, numpy as np
x = accy.asarray(np.ones(50_000, "float32"), device="vulkan")
cycle = [accy.cumsum(x), x.reshape(2, -1)]
cycle.append(cycle)
logging.survivor = cycle
print(logging.root.handlers, logging.root.level)
"""
    done = run_python("-c", program)
    assert (done.returncode, done.stdout) == (0, "[] 30\n")
    assert "Exception" not in done.stderr


def test_exit_by_an_error_while_a_thread_computes():
    program = f"import threading, accy, numpy as np\ndevice, calls = 'vulkan', []{USED}{BUSY}1 / 0"
    done = run_python("-c", program)
    assert done.returncode == 1
    assert done.stderr.endswith("ZeroDivisionError: division by zero\n")


@pytest.mark.parametrize("room", [2, 1000])
def test_two_processes_compile_into_one_cache(room, full, tmp_path):
    """They want the same kernels at once. With little room, each also removes the other's."""
    program = f"""
from accy import kernel_cache
from tests.stress import work
kernel_cache.MOST_KERNELS = {room}
for seed in range({40 if full else 4}):
    for device in ("cpu", "vulkan"):
        work.check(work.new_function, device, 2**14, seed)
print("right")
"""
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(run_cleanly, "-c", program, ACCY_CACHE_DIR=str(tmp_path)) for _ in "ab"]
    assert [each.result() for each in runs] == ["right\n"] * 2
    assert {path.suffix for path in tmp_path.glob("*/*")} <= {".so", ".spv", ".sha256"}
