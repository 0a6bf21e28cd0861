"""Gathers a call's plans and copies into one submission, and keeps recent ones for replay."""

import functools
import itertools
import time
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from accy.errors import DeviceLimitExceeded, DeviceUnavailable
from accy.model.device import Triple
from accy.model.foreign import Foreign
from accy.model.kernel import Kernel
from accy.model.plan import Plan
from accy.vulkan.compiler import spirv
from accy.vulkan.extension import binding
from accy.vulkan.float_controls import with_float_controls
from accy.vulkan.probe import VulkanGpu, open_device

_KEPT = 256  # The most recordings, and the most pipelines, that are cached.
# The stages of one submission bind at most this many bytes, unless a single stage binds more. A
# slow integrated GPU moves that much in a fraction of a second, and a fast GPU loses little by
# waiting between submissions.
SUBMISSION_BYTES = 2**30


@dataclass(frozen=True, eq=False)
class Block:
    """Device memory. It is freed when the last reference to this goes."""

    buffer: Foreign
    nbytes: int
    number: int = field(default_factory=itertools.count().__next__)  # Older blocks have lower ones.


class Copy(NamedTuple):
    """A copy from the first of a step's two blocks to the second."""

    source_offset: int
    target_offset: int
    nbytes: int


Step = tuple[Plan | Copy, tuple[Block, ...]]


class _Recording(Protocol):
    """The command list of binding/recording.h. It takes the binding's buffers and pipelines."""

    def dispatch(
        self, pipeline: object, buffers: list[object], grid: Triple, words: list[int], /
    ) -> None: ...
    def copy(self, source: object, start: int, target: object, at: int, nbytes: int, /) -> None: ...
    def clear(self, buffer: object, nbytes: int, /) -> None: ...
    def barrier(self, is_for_host: bool, /) -> None: ...
    def timestamp(self) -> None: ...
    def run(self) -> None: ...
    def ticks(self) -> int: ...


class Recorder:
    def __init__(self, gpu: VulkanGpu) -> None:
        self.gpu, self._device = gpu, open_device(gpu)
        self.steps: list[Step] = []  # The steps that are still to be submitted.
        self._pipeline = functools.lru_cache(_KEPT)(self._build)
        self._recordings: OrderedDict[tuple[Step, ...], _Recording] = OrderedDict()
        self._lost: str | None = None

    def allocate(self, nbytes: int, slots: int = 1, *, is_staging: bool = False) -> Block:
        """Up to `slots` blocks of this size share one of the driver's allocations."""
        try:
            return Block(binding().Buffer(self._device, nbytes, slots, is_staging), nbytes)
        except (MemoryError, RuntimeError) as error:
            raise self._failure(error, f"{nbytes:,} more bytes") from None

    def add_plan(self, plan: Plan, blocks: tuple[Block, ...]) -> None:
        if ((plan, blocks),) not in self._recordings:
            # Kernels are built now, so that an error comes from the call that needs them, and not
            # from a later submission.
            for stage in plan.stages:
                self._pipeline(stage.kernel)
        self.steps.append((plan, blocks))

    def submit(self) -> None:
        """Runs the queued steps, and waits.

        After a failure the steps stay queued, because another thread may have added some of them.
        """
        if not (steps := self.steps):
            return
        key = tuple(steps)
        try:
            recording = self._recordings.pop(key, None) or self._record(steps)
            self.steps = []  # No signal is handled between this line and the submission.
            recording.run()
        except (MemoryError, RuntimeError) as error:
            self.steps = steps
            raise self._failure(error, "its commands") from None
        self._recordings[key] = recording
        if len(self._recordings) > _KEPT:
            self._recordings.popitem(last=False)

    def time_last_step(self) -> float:
        """Runs the last queued step on its own, and returns its seconds.

        The device's timestamps are used if it has them, and otherwise the host's clock.
        """
        step = self.steps.pop()
        self.submit()
        try:
            recording = self._record([step], is_timed=self.gpu.tick_bits > 0)
            start = time.perf_counter()
            recording.run()
            if not self.gpu.tick_bits:
                return time.perf_counter() - start
            return float(recording.ticks() % 2**self.gpu.tick_bits * self.gpu.tick_seconds)
        except (MemoryError, RuntimeError) as error:
            raise self._failure(error, "its commands") from None

    def forget(self, block: Block | None = None) -> None:
        """Drops the recordings that keep this block's memory alive; or with None, all of them."""

        def hold(steps: Sequence[Step]) -> bool:
            return block is None or any(block in blocks for _, blocks in steps)

        for key in [*filter(hold, self._recordings)]:
            del self._recordings[key]
        if self.steps and hold(self.steps):
            self.submit()
            self._recordings.popitem()

    def check_not_lost(self) -> None:
        if self._lost:
            raise DeviceUnavailable(self._lost)

    def _record(self, steps: Sequence[Step], is_timed: bool = False) -> _Recording:
        stages = [stage for work, _ in steps if isinstance(work, Plan) for stage in work.stages]
        bindings = sum(len(stage.buffers) for stage in stages)
        recording: _Recording = binding().Recording(
            self._device, len(stages), bindings, SUBMISSION_BYTES
        )
        if is_timed:
            recording.timestamp()
        for position, (work, blocks) in enumerate(steps):
            if position:
                recording.barrier(False)
            if isinstance(work, Plan):
                self._record_plan(recording, work, [block.buffer for block in blocks])
            else:
                source, target = (block.buffer for block in blocks)
                recording.copy(source, work.source_offset, target, work.target_offset, work.nbytes)
        if is_timed:
            recording.timestamp()
        # This barrier makes the writes visible to the host. It also keeps the recording of a plan
        # with no stages from being empty.
        recording.barrier(True)
        return recording

    def _record_plan(self, recording: _Recording, plan: Plan, buffers: list[object]) -> None:
        made = zip(plan.results + plan.intermediates, buffers[len(plan.operands) :], strict=True)
        cleared = [(buffer, each.nbytes) for each, buffer in made if each.zeroed and each.length]
        for buffer, nbytes in cleared:
            recording.clear(buffer, nbytes)
        for position, (kernel, grid, bound, scalars) in enumerate(plan.stages):
            if position or cleared:
                recording.barrier(False)
            words = np.frombuffer(b"".join(scalars), np.uint32).tolist()  # type: ignore[arg-type]
            recording.dispatch(self._pipeline(kernel), [buffers[k] for k in bound], grid, words)

    def _build(self, kernel: Kernel) -> object:
        code = with_float_controls(spirv(kernel), self.gpu.features)
        counts = len(kernel.buffers), len(kernel.scalars)
        has_subgroups = "FEWEST_LANES" in dict(kernel.constants)
        try:
            return binding().Pipeline(self._device, code, *counts, has_subgroups)
        except (MemoryError, RuntimeError) as error:
            raise DeviceUnavailable(
                f"the driver of {self.gpu} does not build a kernel ({error}); free some memory, or "
                "update the driver"
            ) from error

    def _failure(self, error: Exception, wanted: str) -> Exception:
        if isinstance(error, MemoryError):
            return DeviceLimitExceeded(
                f"{self.gpu} is out of memory, and has no room for {wanted}; free some arrays, "
                "close other programs that use it, or split the input"
            )
        self._lost = (
            f"{self.gpu} has been reset ({error}), as after a very long launch or a suspend, and "
            "its arrays are lost; restart this process"
        )
        return DeviceUnavailable(self._lost)
