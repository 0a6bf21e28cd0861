"""Turns plans into Kompute sequences, and keeps the recent ones for replay."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import numpy as np

from accy.model.derivation import Scalar, ceil_div
from accy.model.device import ArtifactFormat, Gpu, Triple
from accy.model.kernel import BufferParameter, Kernel, ScalarParameter
from accy.model.launch import Launch
from accy.model.plan import Plan
from accy.vulkan.compiler import spirv
from accy.vulkan.pool import Block

_KEPT = 256  # Recordings, and as many algorithms.

_Key = tuple[object, tuple[Block, ...]]

CLEAR = Kernel(
    target="accy.kernel.clear",
    version=1,
    format=ArtifactFormat.VULKAN_SPIRV,
    source="clear",
    entry="clear",
    buffers=(BufferParameter("words", "uint32", "write"),),
    scalars=(ScalarParameter("count"),),
    launch=Launch.derived(ceil_div(Scalar(0), 128), 128),
)


class Recorder:
    def __init__(self, device: Gpu, kp: Any, manager: Any) -> None:
        self._device, self._kp, self._manager = device, kp, manager
        self._shaders: dict[Kernel, bytes] = {}
        self._recordings: OrderedDict[_Key, list[Any]] = OrderedDict()
        # An algorithm takes milliseconds to build, and serves any sizes with its buffers and grid.
        self._algorithms: OrderedDict[_Key, Any] = OrderedDict()

    def run(self, plan: Plan, blocks: tuple[Block, ...], download: bool) -> None:
        """Runs the plan, and with `download`, brings its results to their host twins."""
        key = (plan, download), blocks
        if key not in self._recordings:
            results = blocks[len(plan.operands) :][: len(plan.results)]
            _keep(self._recordings, key, self._record(plan, blocks, results if download else ()))
        self._replay(key)

    def transfer(self, block: Block, *, to_device: bool) -> None:
        key = to_device, (block,)
        if key not in self._recordings:
            operation = self._kp.OpTensorSyncDevice if to_device else self._kp.OpTensorSyncLocal
            _keep(
                self._recordings, key, [self._manager.sequence().record(operation([block.tensor]))]
            )
        self._replay(key)

    def forget(self, block: Block) -> None:
        """Drops whatever would keep this block's memory alive."""
        for kept in (self._recordings, self._algorithms):
            for key in [key for key in kept if block in key[1]]:
                del kept[key]

    def _replay(self, key: _Key) -> None:
        self._recordings.move_to_end(key)
        for sequence in self._recordings[key]:
            sequence.eval()

    def _record(
        self, plan: Plan, blocks: tuple[Block, ...], download: Sequence[Block]
    ) -> list[Any]:
        # A sequence for each dispatch, as Kompute puts no barrier between two in one sequence.
        sequences = []
        made_here = plan.results + plan.intermediates
        for buffer, block in zip(made_here, blocks[len(plan.operands) :], strict=True):
            if buffer.zeroed and buffer.length:
                words = -(-buffer.nbytes // 4)
                grid = CLEAR.launch.resolve([words], self._device.limits.grid)
                sequences.append(self._dispatch(CLEAR, [block], grid, [np.uint32(words)]))
        for stage in plan.stages:
            bound = [blocks[position] for position in stage.buffers]
            sequences.append(self._dispatch(stage.kernel, bound, stage.grid, stage.scalars))
        if download and sequences:
            # This one brings its own barrier, so it can ride on the last dispatch.
            sequences[-1].record(self._kp.OpTensorSyncLocal([block.tensor for block in download]))
        return sequences

    def _dispatch(
        self, kernel: Kernel, blocks: list[Block], grid: Triple, scalars: Sequence[np.generic]
    ) -> Any:
        if kernel not in self._shaders:
            self._shaders[kernel] = spirv(kernel)
        # As uint32 arrays: Kompute turns the items of a list into floats.
        pushed = np.array([scalar.view(np.uint32) for scalar in scalars], np.uint32)
        key = (kernel, grid), tuple(blocks)
        algorithm = self._algorithms.pop(key, None) or self._manager.algorithm(
            [block.tensor for block in blocks], self._shaders[kernel], grid, pushed[:0], pushed
        )
        _keep(self._algorithms, key, algorithm)
        return self._manager.sequence().record(self._kp.OpAlgoDispatch(algorithm, pushed))


def _keep(kept: OrderedDict[_Key, Any], key: _Key, value: object) -> None:
    kept[key] = value
    if len(kept) > _KEPT:
        kept.popitem(last=False)
