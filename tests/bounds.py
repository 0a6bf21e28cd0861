"""Runs shaders with every index checked."""

import re

import numpy as np

from accy.runtime import devices
from accy.runtime.devices import backend_of
from accy.vulkan import compiler
from accy.vulkan.extension import binding
from accy.vulkan.pool import Pool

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


def check_every_access(vulkan, monkeypatch):
    """Gives a function that tells whether any access so far was out of bounds."""
    source, build, dispatch = compiler.source, binding().Pipeline, binding().Recording.dispatch

    def checked(kernel):
        # storage.glsl's accessors call their buffer `b`.
        text = with_checked_indices(source(kernel), ["b", *(b.name for b in kernel.buffers)])
        return text.replace(
            "\n#define UNROLL", CHECK.format(binding=len(kernel.buffers)) + "#define UNROLL"
        )

    def with_one_more(device, code, buffers, *rest):
        return build(device, code, buffers + 1, *rest)

    def with_strays(recording, pipeline, buffers, *rest):
        return dispatch(recording, pipeline, [*buffers, strays._lease.loan.block.buffer], *rest)

    monkeypatch.setattr(devices, "_backends", {})
    monkeypatch.setattr(Pool, "_size_class", lambda _, nbytes: max(-(-nbytes // 256), 1) * 256)
    strays = backend_of(vulkan).upload(np.zeros(1, np.uint32))
    monkeypatch.setattr(compiler, "source", checked)
    monkeypatch.setattr(binding(), "Pipeline", with_one_more)
    monkeypatch.setattr(binding().Recording, "dispatch", with_strays)
    return lambda: bool(np.asarray(strays)[0])
