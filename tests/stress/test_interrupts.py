"""Ctrl-C stops a call, harms no array, and the next call works."""

import inspect
import itertools
import sys

import numpy as np
import pytest

import accy
from accy.runtime import devices
from accy.vulkan import pool
from tests.support import run_cleanly


def is_interrupted(call, point, package):
    """Raises at that one of the places in the package where Python would handle a signal."""
    places = itertools.count()

    def profile(frame, event, _):
        ours = frame.f_globals.get("__name__", "").startswith(package)
        # Closing a generator is reported as a call, and handles no signal.
        entered = event == "call" and not frame.f_code.co_flags & inspect.CO_GENERATOR
        if ours and (entered or event == "c_return") and next(places) == point:
            raise KeyboardInterrupt

    sys.setprofile(profile)
    try:
        call()
    except KeyboardInterrupt:
        pass
    finally:
        sys.setprofile(None)
    return next(places) > point


@pytest.mark.parametrize("name", ["vulkan", "emulator"])
def test_at_every_point_of_a_call(name, request, monkeypatch, full):
    device, lost = request.getfixturevalue(name), []
    monkeypatch.setattr(devices, "_backends", {})
    monkeypatch.setattr(pool, "_IDLE_BYTES", 2**16)  # So that calls also allocate and discard.
    monkeypatch.setattr(sys, "unraisablehook", lambda error: lost.append(repr(error.object)))
    host = np.arange(16_384, dtype="float32") % 5
    x, right = accy.asarray(host, device), host.cumsum()
    package = "accy" if full else f"accy.{device.kind}"
    for point in itertools.count():
        out = accy.asarray(host, device)

        def call(out=out):
            accy.cumsum(accy.asarray(host, device), out=out)
            accy.to_numpy(out)

        if not is_interrupted(call, point, package):
            break
        results = [accy.cumsum(x), accy.asarray(-host, device), x, out]
        sums, other, same, written = map(accy.to_numpy, results)
        np.testing.assert_array_equal([sums, other, same], [right, -host, host])
        assert np.array_equal(written, host) or np.array_equal(written, right)
        if books := getattr(devices.backend_of(device), "_pool", None):
            assert books._idle_bytes == sum(block.nbytes for block in books._idle)
    assert point > 10  # A repeated CUDA call has the fewest, at 12.
    assert not lost  # As one would be that landed in a finaliser.


def test_a_real_signal_in_a_long_call():
    program = """
import signal, accy, numpy as np
x = accy.asarray(np.arange(2**23, 0, -1), "vulkan")
accy.sort(accy.asarray(np.arange(2**18), "vulkan"))
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.2)
try:
    while True:
        accy.sort(x)
except KeyboardInterrupt:
    print(np.asarray(x)[0], accy.cumsum([1, 2], device="vulkan"))
"""
    assert run_cleanly("-c", program) == f"{2**23} [1 3]\n"
