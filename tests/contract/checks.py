"""Ways to compare results with NumPy's, and to watch what a call does on its device."""

from collections import defaultdict

import numpy as np
import pytest

import accy
from accy.cuda import backend as cuda_backend
from accy.runtime.devices import backend_of, gpu_of
from accy.runtime.launching import CpuLauncher, GpuLauncher
from accy.vulkan import compiler


def some(quick, long):
    """Parameters, of which a software GPU takes the second list only in the long form."""
    return [*quick, *(pytest.param(each, marks=pytest.mark.full) for each in long)]


def fields_of(value):
    return value if isinstance(value, tuple) else (value,)


def assert_same(result, expected, note=""):
    """The same values, shape and dtype, for an array or for each of a tuple."""
    assert isinstance(result, tuple) == isinstance(expected, tuple), note
    for got, wanted in zip(fields_of(result), fields_of(expected), strict=True):
        got, wanted = accy.to_numpy(got), np.asarray(wanted)
        np.testing.assert_array_equal(got, wanted, err_msg=str(note), strict=True)


def assert_same_with_signs(result, expected, note=""):
    """Also the sign of each zero. That of a NaN is not promised."""
    assert_same(result, expected, note)
    for got, wanted in zip(fields_of(result), fields_of(expected), strict=True):
        is_zero = np.asarray(wanted) == 0
        signs = (np.signbit(accy.to_numpy(each)) & is_zero for each in (got, np.asarray(wanted)))
        assert_same(*signs, f"the signs of zeros in {note}")


def assert_resident(result, device):
    for each in fields_of(result):
        assert (gpu_of(each) or accy.devices()[0]) == device


def whole_numbers(shape, dtype, seed=0):
    """Values so small that their sums and products are exact in float32, in any order."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    real, imaginary = (random.integers(0 if dtype.kind in "bu" else -3, 4, shape) for _ in "ri")
    return np.asarray(real + 1j * imaginary if dtype.kind == "c" else real).astype(dtype)


def watch(gpu, monkeypatch):
    """From now on, lists the arguments of each "run", "upload", "download" and "compile"."""
    seen = defaultdict(list)

    def wrap(owner, name, event):
        original = getattr(owner, name)

        def watched(*args, **kwargs):
            seen[event].append(args[0])
            if kwargs.get("download"):
                seen["download"] += (results := original(*args, **kwargs))
                return results
            return original(*args, **kwargs)

        monkeypatch.setattr(owner, name, watched)

    for name in ("run", "upload", "download"):
        wrap(backend_of(gpu), name, name)
    for module in (cuda_backend, compiler):
        wrap(module, "source", "compile")
    return seen


class Kernels:
    """Makes calls, and collects the plans that they launch."""

    def __init__(self):
        self.plans = []

    @property
    def seen(self):
        """Each would be a compilation."""
        return {stage.kernel for plan in self.plans for stage in plan.stages}

    def __call__(self, function, *args, **kwargs):
        with pytest.MonkeyPatch.context() as patch:
            for kind, name in [(CpuLauncher, "run_and_report"), (GpuLauncher, "run")]:
                patch.setattr(kind, name, self._noting(getattr(kind, name)))
            return function(*args, **kwargs)

    def _noting(self, run):
        return lambda launcher, *given: self.plans.append(launcher.plan) or run(launcher, *given)
