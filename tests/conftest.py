"""Devices for the tests, and the validation layer that watches every Vulkan call."""

import gc
import os
import sys
import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

# Before the first Vulkan instance, and inherited by the programs that tests start.
os.environ["VK_INSTANCE_LAYERS"] = "VK_LAYER_KHRONOS_validation"
os.environ["VK_LAYER_ENABLES"] = "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"
# Newer layers follow what shaders read and write only if asked.
os.environ["VK_KHRONOS_VALIDATION_SYNCVAL_SHADER_ACCESSES_HEURISTIC"] = "true"
os.environ["ACCY_CACHE_DIR"] = str(Path(__file__).parents[1] / ".test_cache")
os.environ.pop("ACCY_DEVICE", None)
# Or each program that a test starts would compile accy again, and spin up threads for BLAS.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import accy
from accy.cpu.probe import CPU, processor
from accy.cuda import backend as cuda_backend
from accy.model.registry import Registry
from accy.pipelines import kernel as custom_kernel
from accy.runtime import cache, devices, planner
from accy.runtime.devices import survey
from accy.tuning.records import RECORDS
from accy.vulkan import compiler, probe
from benchmarks.gpu_check.apart import allocate_apart
from tests.bounds import check_every_access
from tests.emulator import cupy as emulated_cupy
from tests.emulator import launcher
from tests.properties import settings
from tests.support import validation_messages

pytest_plugins = ["tests.forms", "tests.optional"]

GPUS = ["vulkan", "plain_vulkan", "emulator", "cuda"]


def pytest_configure(config):
    if not config.getoption("--full"):  # lavapipe then compiles faster. Most shaders run briefly.
        os.environ.setdefault("GALLIVM_PERF", "nopt")
        planner._SMALL = 2**17  # Or a test of any middling size would compile for the CPU too.
        launcher._KERNEL_FLAGS.append("-Og")  # Most take longer to compile than to run.
        gc.set_threshold(20_000)
    settings.register_profile(
        "seeded",
        derandomize=True,
        deadline=None,
        max_examples=40 if config.getoption("--full") else 12,  # Many need kernels of their own.
        database=None,
        suppress_health_check=["function_scoped_fixture", "too_slow"],
    )
    settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would walk all the tests, and all that they import.


@pytest.fixture(autouse=True)
def validation_layer_is_silent(capfd):
    yield
    assert not validation_messages("".join(capfd.readouterr()))


@pytest.fixture
def records(monkeypatch, tmp_path):
    """A cache folder with no records. Any test that tunes takes this, or it would tune others."""
    for name in ("cpu", "shaders"):  # These are too slow to compile for each test.
        compiled = Path(os.environ["ACCY_CACHE_DIR"], name)
        compiled.mkdir(0o700, parents=True, exist_ok=True)
        (tmp_path / name).symlink_to(compiled)
    monkeypatch.setenv("ACCY_CACHE_DIR", str(tmp_path))
    return RECORDS


@pytest.fixture
def registry_restored(monkeypatch):
    """For a test that registers kernels."""
    monkeypatch.setattr(custom_kernel, "_registered", Registry())


@pytest.fixture
def plant_fault(monkeypatch):
    """Changes the text of the kernels of one entry, in both languages."""
    unused = set()

    def plant(entry, old, new):
        def planted(source, kernel):
            text = source(kernel)
            if kernel.entry != entry:
                return text
            assert text.count(old) == 1
            unused.discard((entry, old))
            return text.replace(old, new)

        unused.add((entry, old))
        monkeypatch.setattr(devices, "_backends", {})
        for module in (cuda_backend, compiler):
            monkeypatch.setattr(module, "source", partial(planted, module.source))

    yield plant
    assert not unused, "no kernel was built with these faults"


@pytest.fixture
def sorting_ids(monkeypatch):
    """CUDA sorts the ids of any number of segments, as Vulkan does, and keeps no tables."""
    monkeypatch.setattr("accy.program.passes.MOST_WARP_TABLE_BYTES", 0)
    cache.forget_all()
    yield
    cache.forget_all()


@pytest.fixture
def strayed(vulkan, monkeypatch):
    return check_every_access(vulkan, monkeypatch)


@pytest.fixture
def fresh_survey():
    """For a test that changes what the probes would find."""
    survey.cache_clear()
    yield
    survey.cache_clear()


@pytest.fixture
def emulator(request, monkeypatch, fresh_survey):
    """The real CUDA back end and .cu files, with the CPU in place of CuPy and the GPU."""
    monkeypatch.setitem(sys.modules, "cupy", emulated_cupy)
    seed = zlib.crc32(request.node.nodeid.encode())
    launcher.reseed(seed // 2)
    if seed % 3 and request.path.name != "test_backend.py":  # Those tests count allocations.
        monkeypatch.setattr(cuda_backend, "allocate", allocate_apart)
    emulated_cupy.events.clear()
    return survey("cuda")[0][0]


@pytest.fixture
def cuda():
    """The only device whose absence is a skip."""
    gpus, _ = survey("cuda")
    if not gpus:
        pytest.skip("no CUDA GPU: the kernels were compiled and emulated, and did not run on one")
    return gpus[0]


@pytest.fixture
def vulkan():
    return accy.asarray([0], device="vulkan").device


@pytest.fixture
def plain_vulkan(monkeypatch, fresh_survey):
    """The same device, as if it had no subgroups and only 32-bit types. Exports are made so too."""
    describe = probe._describe
    monkeypatch.setattr(probe, "_describe", lambda *f: replace(describe(*f), features=frozenset()))
    cache.forget_all()  # A repeated call knows a device only by its index.
    yield devices.find("vulkan", None)
    cache.forget_all()


@pytest.fixture
def cpu():
    return CPU


def forget_the_cpu():
    """So that the next call reads the environment, and plans, afresh."""
    for cached in (processor, planner._planner):
        cached.cache_clear()
    cache.forget_all()


@pytest.fixture
def default_compiler(monkeypatch):
    """It ignores CXX. After a change to the environment, call what this gives."""
    monkeypatch.delenv("CXX", raising=False)
    forget_the_cpu()
    yield forget_the_cpu
    forget_the_cpu()


@pytest.fixture
def compiled(monkeypatch):
    """The CPU, with its kernels for inputs of any size, and in small tiles."""
    monkeypatch.setattr(planner, "_SMALL", 1)
    monkeypatch.setattr(planner, "_TILE", 2**12)
    forget_the_cpu()
    yield CPU
    forget_the_cpu()


@pytest.fixture(params=GPUS)
def gpu(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["cpu", "compiled", *GPUS])
def device(request):
    return request.getfixturevalue(request.param)
