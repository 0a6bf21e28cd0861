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

_RECORDINGS = 256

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
        self._shaders: dict[tuple[str, int], bytes] = {}
        self._recordings: OrderedDict[tuple[object, tuple[Block, ...]], list[Any]] = OrderedDict()

    def run(self, plan: Plan, blocks: tuple[Block, ...], download: Sequence[Block]) -> None:
        """Runs the plan, and brings the blocks in `download` to their host twins."""
        key = (plan, bool(download)), blocks
        if key not in self._recordings:
            self._keep(key, self._record(plan, blocks, download))
        self._replay(key)

    def transfer(self, block: Block, *, to_device: bool) -> None:
        key = to_device, (block,)
        if key not in self._recordings:
            operation = self._kp.OpTensorSyncDevice if to_device else self._kp.OpTensorSyncLocal
            self._keep(key, [self._manager.sequence().record(operation([block.tensor]))])
        self._replay(key)

    def forget(self, block: Block) -> None:
        """Drops the recordings that would keep this block's memory alive."""
        for key in [key for key in self._recordings if block in key[1]]:
            del self._recordings[key]

    def _keep(self, key: tuple[object, tuple[Block, ...]], sequences: list[Any]) -> None:
        self._recordings[key] = sequences
        if len(self._recordings) > _RECORDINGS:
            self._recordings.popitem(last=False)

    def _replay(self, key: tuple[object, tuple[Block, ...]]) -> None:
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
        key = kernel.target, kernel.version
        if key not in self._shaders:
            self._shaders[key] = spirv(kernel)
        # As uint32 arrays: Kompute turns the items of a list into floats.
        pushed = np.array([scalar.view(np.uint32) for scalar in scalars], np.uint32)
        algorithm = self._manager.algorithm(
            [block.tensor for block in blocks], self._shaders[key], grid, pushed[:0], pushed
        )
        return self._manager.sequence().record(self._kp.OpAlgoDispatch(algorithm))
