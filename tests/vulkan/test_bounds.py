"""No shader strays from its buffers. lavapipe forgives that, and a GPU need not."""

import re

import numpy as np
import pytest

import accy
from accy.runtime import devices
from accy.runtime.devices import backend_of
from accy.vulkan import compiler
from accy.vulkan.pool import Pool
from accy.vulkan.recorder import Recorder
from tests.support import offsets_of

CHECK = """
layout(std430, binding = {binding}) buffer Strays {{ uint strays[]; }};
uint within(uint index, int size) {{
    if (index >= uint(size)) strays[0] = 1u;
    return index;
}}
"""


def with_checked_indices(text, names):
    opening = re.compile(rf"\b({'|'.join(names)})\[(?!\])")
    for match in reversed(list(opening.finditer(text))):
        depth, end = 1, match.end()
        while depth:
            depth += {"[": 1, "]": -1}.get(text[end], 0)
            end += 1
        index = f"within(uint({text[match.end() : end - 1]}), {match[1]}.length())"
        text = text[: match.end()] + index + text[end - 1 :]
    return text


@pytest.fixture
def strayed(vulkan, monkeypatch):
    """Has every access checked, and tells whether any so far was out of bounds."""
    source, dispatch = compiler.source, Recorder._dispatch

    def checked(kernel):
        # storage.glsl's accessors call their buffer `b`.
        text = with_checked_indices(source(kernel), ["b", *(b.name for b in kernel.buffers)])
        return text.replace(
            "\n#define UNROLL", CHECK.format(binding=len(kernel.buffers)) + "#define UNROLL"
        )

    def with_strays(recorder, kernel, blocks, *rest):
        return dispatch(recorder, kernel, [*blocks, strays._lease.block], *rest)

    monkeypatch.setattr(devices, "_backends", {})
    monkeypatch.setattr(Pool, "_size_class", lambda _, nbytes: max(-(-nbytes // 256), 1) * 256)
    strays = backend_of(vulkan).upload(np.zeros(1, np.uint32))
    monkeypatch.setattr(compiler, "source", checked)
    monkeypatch.setattr(Recorder, "_dispatch", with_strays)
    return lambda: bool(np.asarray(strays)[0])


def defaults(operation, *arguments, **options):
    """Runs the first schedule of each algorithm."""
    listed = accy.schedules(operation, *arguments, **options, device="vulkan")
    for schedule in {each.algorithm: each for each in reversed(listed)}.values():
        operation(*arguments, **options, device="vulkan", schedule=schedule)


def test_a_stray_access_is_seen(strayed, monkeypatch):
    body = compiler.body
    monkeypatch.setattr(compiler, "body", lambda *given: body(*given).replace("= x[", "= x[1u + "))
    accy.cumsum(np.ones(64, "float32"), device="vulkan")
    assert strayed()


# Whole multiples of 256 bytes leave no padding to stray into.
@pytest.mark.parametrize("width", [3, 64, 67])
def test_rows_that_fill_their_buffer(strayed, width):
    for rows in (0, 64 * 5 + 21 * (width == 3), 8192):
        x = np.ones((rows, width), "float32")
        defaults(accy.cumsum, x, 0, reverse=True)
        defaults(accy.segment_sum, x, offsets_of([0] * 30 + [rows] + [0] * 32))
    assert not strayed()


def test_wild_offsets_and_ids(strayed):
    x = np.ones(8192, "float32")
    wild = np.random.default_rng(0).integers(-9000, 18_000, 8192)
    wild[[5, 8191]] = -(2**40), 2**40
    for marks in (wild, np.sort(wild)):
        offsets, ids = accy.asarray(marks[-64:], "vulkan"), accy.asarray(marks, "vulkan")
        defaults(accy.segment_sum, x, offsets, mode="clip")
        defaults(accy.segment_cumsum, x, offsets, mode="clip", reverse=True)
        accy.segment_mean(x, segment_ids=ids, num_segments=63, mode="drop", device="vulkan")
        with pytest.raises(ValueError, match="offsets"):
            accy.segment_sum(x, offsets, device="vulkan")
    assert not strayed()


def test_every_other_family(strayed):
    for length in (0, 64, 8192):
        x = np.ones(length, "float32")
        defaults(accy.cumsum, x)
        defaults(accy.cumulative_sum, x, include_initial=True)
        defaults(accy.sort, x)
        defaults(accy.compress, x > 0, x)
        defaults(accy.transpose, x.reshape(-1, 4))
    assert not strayed()
