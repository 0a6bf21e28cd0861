"""Inputs at, and just past, each limit. After a refusal, the next call works."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import accy
from accy import pipelines
from accy.primitives.primitive import MAX_LENGTH
from accy.vulkan.backend import VulkanBackend
from accy.vulkan.staging import STAGING_BYTES
from tests.emulator import cupy
from tests.support import run_cleanly, run_python

# Given a binding's worth of int32, each fills one. It returns its result, and what should end it.
FILLING = {
    "cumsum": lambda x, **on: (accy.cumsum(x, dtype="int32", **on), x.size),
    "widened": lambda x, **on: (accy.cumsum(half := x[x.size // 2 :], **on), half.size),
    "one segment": lambda x, **on: (accy.segment_sum(x, [0, x.size], **on), x.size),
    "transpose": lambda x, **on: (accy.transpose(x.reshape(-1, 2 + x.size % 2), **on), 1),
    "flatnonzero": lambda x, **on: (accy.flatnonzero(x[x.size // 2 :] > 0, **on), x.size // 2 - 1),
    "initial": lambda x, **on: (
        accy.cumulative_sum(x[1:], dtype="int32", include_initial=True, **on),
        x.size - 1,
    ),
    "segment_cumsum": lambda x, **on: (
        accy.segment_cumsum(x, [0, 1, x.size], dtype="int32", **on),
        x.size - 1,
    ),
    "sort": lambda x, **on: (accy.sort(x, **on), 1),
    "argsort": lambda x, **on: (accy.argsort(x[x.size // 2 :], **on), x.size // 2 - 1),
    "compress": lambda x, **on: (accy.compress(x > 0, x, **on), 1),
    "ids": lambda x, **on: (accy.segment_sum(x, segment_ids=x, **on), x.size),
}
CANNOT_STREAM = ("transpose", "flatnonzero", "sort", "argsort", "compress")


def test_at_and_past_the_binding_limit(vulkan, full):
    limit = vulkan.limits.buffer_bytes
    at, past = (np.broadcast_to(np.int32(1), limit // 4 + more) for more in (0, 1))
    for name in list(FILLING)[: None if full else 5]:
        if name in CANNOT_STREAM:
            with pytest.raises(accy.DeviceLimitExceeded, match=f"is too large: .*{limit:,}"):
                FILLING[name](past, device=vulkan)
        for x in [at] if name in CANNOT_STREAM else [at, past]:
            result, last = FILLING[name](x, device=vulkan)
            assert result.flat[-1] == last, name


@pytest.mark.usefixtures("emulator")
def test_at_and_past_32_bit_indices():
    """So many elements would take the CPU hours, so those that are allowed are only planned."""
    calls = [
        (accy.cumsum, 0, {}),
        (accy.cumsum, 0, {"reverse": True}),
        (accy.segment_sum, 1, {"offsets": [0, 5], "mode": "clip"}),
        (accy.sort, 0, {}),
        (accy.transpose, 0, {}),
    ]
    for operation, results, options in calls:
        x = np.broadcast_to(np.uint8(1), MAX_LENGTH - results + 1)
        assert accy.explain(operation, x[1:], **options, device="cuda").stages
        if operation in (accy.cumsum, accy.segment_sum):
            assert accy.explain(operation, x, **options, device="cuda").chunks > 1
            continue
        cupy.events.clear()
        with pytest.raises(accy.DeviceLimitExceeded, match=f"limit of {MAX_LENGTH:,}"):
            operation(x, **options, device="cuda")
        assert not cupy.events
    assert accy.cumsum([1, 2], device="cuda").tolist() == [1, 3]


def counted(gpu, threads=1, shared_bytes=4, buffers=1, groups=1):
    """How many threads ran a kernel that takes so much."""
    names = [f"b{i}" for i in range(buffers)]
    kernel = pipelines.register_kernel(
        f"test.takes_{threads}_{shared_bytes}_{buffers}_{groups}",
        buffers=dict.fromkeys(names, ("uint32", "update")),
        scalars={},
        groups=groups,
        threads=threads,
        shared_bytes=shared_bytes,
        glsl=f"""shared uint words[{shared_bytes // 4}];
            void main() {{
                if (THREAD == 0u) words[words.length() - 1] = uint(GROUP < {groups});
                barrier();
                atomicAdd({names[-1]}[0], words[words.length() - 1]);
            }}""",
    )
    build = pipelines.Builder()
    scratch = [build.intermediate("uint32", 1, zeroed=True) for _ in names[1:]]
    build.stage(kernel, [*scratch, build.result("uint32", 1, zeroed=True)], [])
    return build.finish("test.limits").run(scalars=[], device=gpu)


@pytest.mark.usefixtures("registry_restored")
@pytest.mark.parametrize(("what", "step"), [("threads", 1), ("shared_bytes", 4), ("buffers", 1)])
def test_at_and_past_a_kernels_limits(vulkan, what, step):
    limit = getattr(vulkan.limits, what)
    if what == "buffers" and limit > 64:
        pytest.skip(f"this driver allows {limit:,} buffers, too many to declare")
    with pytest.raises(accy.DeviceLimitExceeded, match=f"{limit + step:,} .* limit is {limit:,}"):
        counted(vulkan, **{what: limit + step})
    assert np.asarray(counted(vulkan, **{what: limit})) == (limit if what == "threads" else 1)


@pytest.mark.usefixtures("registry_restored")
def test_at_and_past_the_longest_row_of_groups(vulkan):
    for groups in (65_535, 65_536):
        assert np.asarray(counted(vulkan, groups=groups)) == groups


@pytest.mark.parametrize("kibibytes", [400_000, 800_000, 1_000_000])
def test_a_first_call_with_too_little_address_space(kibibytes):
    program = f"""
import resource
resource.setrlimit(resource.RLIMIT_AS, ({kibibytes} * 1024,) * 2)
import accy
try:
    print(accy.cumsum([1, 2], device="vulkan"))
except accy.DeviceUnavailable as error:
    print("unavailable", accy.cumsum([1, 2]))
"""
    assert run_python("-c", program).stdout in ("[1 3]\n", "unavailable [1 3]\n")


def test_a_cap_on_memory():
    output = run_cleanly(Path(__file__).with_name("programs") / "capped_memory.py")
    assert output.count("accy.cumsum: vulkan:0 is out of memory") == 6


@pytest.mark.parametrize(
    "limits", [{"memory_bytes": STAGING_BYTES + 2**23}, {"allocations": 5}], ids=str
)
def test_a_full_device_refuses_and_then_recovers(vulkan, limits):
    backend, quarter = VulkanBackend(replace(vulkan, **limits)), np.ones(2**19, "float32")
    held = [backend.upload(quarter) for _ in range(4)]
    with pytest.raises(accy.DeviceLimitExceeded, match="free some arrays") as kept:
        backend.upload(quarter)
    held.clear()
    assert backend.download(backend.upload(np.ones(2**21, "float32"))).sum() == 2**21
    assert kept.tb  # As an interactive session keeps it.


def test_a_device_that_has_become_another(vulkan):
    with pytest.raises(accy.DeviceUnavailable, match="is no longer another"):
        VulkanBackend(replace(vulkan, name="another"))
