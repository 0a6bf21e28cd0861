"""Turns plans into Kompute sequences, and keeps the recent ones for replay."""

import functools
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import numpy as np

from accy.model.derivation import Scalar, ceil_div
from accy.model.device import ArtifactFormat, Triple
from accy.model.kernel import BufferParameter, Kernel, ScalarParameter
from accy.model.launch import Launch, fold_grid
from accy.model.plan import Plan
from accy.vulkan.compiler import spirv
from accy.vulkan.kompute import Block, Kompute

_KEPT = 256  # Recordings, and as many algorithms and shaders.

_Key = tuple[object, tuple[Block, ...]]

_CLEAR_THREADS = 128
CLEAR = Kernel(
    target="accy.kernel.clear",
    version=1,
    format=ArtifactFormat.VULKAN_SPIRV,
    source="shared/clear",
    entry="clear",
    buffers=(BufferParameter("words", "uint32", "write"),),
    scalars=(ScalarParameter("count"),),
    launch=Launch.derived(ceil_div(Scalar(0), _CLEAR_THREADS), _CLEAR_THREADS),
)


class Recorder:
    def __init__(self, kompute: Kompute) -> None:
        self.kompute = kompute
        self._spirv = functools.lru_cache(_KEPT)(spirv)
        self._recordings: OrderedDict[_Key, list[Any]] = OrderedDict()
        # An algorithm takes milliseconds to build, and serves any sizes with its buffers and grid.
        self._algorithms: OrderedDict[_Key, Any] = OrderedDict()

    def run(self, plan: Plan, blocks: tuple[Block, ...], download: bool) -> None:
        """Runs the plan, and with `download`, brings its results to their host twins."""
        key = (plan, download), blocks
        if key not in self._recordings:
            _keep(self._recordings, key, self._record(plan, blocks, download))
        self._replay(key, download)

    def transfer(self, block: Block, *, download: bool) -> None:
        key, kompute = (download, (block,)), self.kompute
        if key not in self._recordings:
            sequence = kompute.download([block]) if download else kompute.upload(block)
            _keep(self._recordings, key, [sequence])
        self._replay(key, download)

    def forget(self, block: Block | None = None) -> None:
        """Drops whatever would keep this block's memory alive, or any block's."""
        for kept in (self._recordings, self._algorithms):
            for key in [key for key in kept if block is None or block in key[1]]:
                del kept[key]

    def _replay(self, key: _Key, download: bool) -> None:
        self._recordings.move_to_end(key)
        self.kompute.run(self._recordings[key], downloads=download)

    def _record(self, plan: Plan, blocks: tuple[Block, ...], download: bool) -> list[Any]:
        sequences, made_here = [], blocks[len(plan.operands) :]
        for buffer, block in zip(plan.results + plan.intermediates, made_here, strict=True):
            if buffer.zeroed and buffer.length:
                words = -(-buffer.nbytes // 4)
                grid = fold_grid(-(-words // _CLEAR_THREADS), 1, 1, self.kompute.device.limits.grid)
                sequences.append(self._dispatch(CLEAR, [block], grid, [np.uint32(words)]))
        for stage in plan.stages:
            bound = [blocks[position] for position in stage.buffers]
            sequences.append(self._dispatch(stage.kernel, bound, stage.grid, stage.scalars))
        if download:
            last = sequences.pop() if sequences else None
            sequences.append(self.kompute.download(made_here[: len(plan.results)], after=last))
        return sequences

    def _dispatch(
        self, kernel: Kernel, blocks: list[Block], grid: Triple, scalars: Sequence[np.generic]
    ) -> Any:
        key = (kernel, grid), tuple(blocks)
        algorithm = self._algorithms.pop(key, None) or self.kompute.algorithm(
            blocks, self._spirv(kernel), grid, len(scalars)
        )
        _keep(self._algorithms, key, algorithm)
        pushed = np.array([scalar.view(np.uint32) for scalar in scalars], np.uint32)
        return self.kompute.dispatch(algorithm, pushed)


def _keep(kept: OrderedDict[_Key, Any], key: _Key, value: object) -> None:
    kept[key] = value
    if len(kept) > _KEPT:
        kept.popitem(last=False)
