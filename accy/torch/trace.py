"""The trace in which a recipe's program is built, on real tensors or on their shapes alone."""

from collections.abc import Sequence
from typing import NamedTuple, NoReturn, cast

import numpy as np
import torch
from torch import Tensor

from accy.cpu.probe import CPU
from accy.lazy.trace import Holder, Run, Trace
from accy.model.device import Device, Gpu
from accy.program.nodes import Groups, Input, Node, in_order, storage_of
from accy.program.program import Request
from accy.runtime.arrays import Array, HostArray
from accy.runtime.blank import Blank
from accy.runtime.launching import Layout
from accy.torch.bridge import Bridge
from accy.torch.dtypes import Typed, stored_as
from accy.torch.sizes import Size, extent_of

TensorLayout = tuple[torch.Size, torch.dtype, torch.device]


def layouts_of(tensors: Sequence[Tensor]) -> list[TensorLayout]:
    return [(each.shape, each.dtype, each.device) for each in tensors]


class Reading(NamedTuple):
    """A lowered program, whose first inputs are still to come."""

    run: Run
    read: list[int]  # The positions of the tensors that it needs.

    def results(self, bridge: Bridge, tensors: Sequence[Tensor]) -> list[Array]:
        compiled, (*arrays,), numbers, _ = self.run
        for k in self.read:
            arrays[k] = bridge.array(tensors[k])
        return compiled.run(arrays, numbers)


class TensorTrace(Trace):
    """Its first inputs stand for the tensors, which it reads only if a size depends on them.

    With no bridge there are no values, and it takes each that it is asked for to be `guess`. It
    then builds the program for the device that is `assumed`.
    """

    is_placed = is_transformed = True

    def __init__(
        self,
        layouts: Sequence[TensorLayout],
        tensors: Sequence[Tensor] = (),
        bridge: Bridge | None = None,
        guess: int = 0,
        assumed: Device = CPU,
    ) -> None:
        super().__init__()
        self._tensors, self._bridge, self._guess = tensors, bridge, guess
        self.device = bridge.side.found(bridge.device) if bridge else assumed
        self.from_host = self.on_cpu
        self.peeked: list[Node] = []
        self.rereads: list[tuple[Reading, bytes]] = []  # What it has read of the tensors.
        self.overlaps: list[Node] = []  # Bools that must be false, but that it could not read.
        self.sorts: dict[Node, Groups] = {}  # For ids that are checked and sorted already.
        self.tensors: list[Typed] = []
        for k, (shape, dtype, _) in enumerate(layouts):
            layout = Layout(tuple(map(extent_of, shape)), stored_as(dtype))
            is_on_device = bridge.has(tensors[k]) if bridge else bool(layout.shape)
            memory = self.blank(layout, self.device if is_on_device else CPU)
            self.tensors.append(Typed.loaded(memory, dtype))

    @property
    def reads_freely(self) -> bool:
        """Whether there are values, and no device to wait for."""
        return self._bridge is not None and self.on_cpu

    def blank(self, layout: Layout, device: Device) -> Node:
        return self.input(cast(Array, Blank(*layout, device)))

    def tensors_read_by(self, roots: Sequence[Node]) -> list[int]:
        """The positions of those tensors. Whatever reads ids may read their sort instead."""
        nodes = in_order(roots)
        nodes += [part for each in nodes if each in self.sorts for part in self.sorts[each].nodes]
        slots = {each.slot for each in nodes if type(each) is Input}
        return [k for k in range(len(self.tensors)) if k in slots]

    def as_array(self, value: object, argument: str) -> tuple[Array, Gpu | None]:
        return super().as_array(int(value) if isinstance(value, Size) else value, argument)

    def is_on_host(self, node: Node) -> bool:
        """An operation would take a tensor with no axes for a number, and lose its gradient."""
        base = storage_of(node)
        return type(base) is Input and type(self.inputs[base.slot]) is np.ndarray

    def can_peek_freely(self, node: Node) -> bool:
        return self.reads_freely and self._has_values(node)

    def peek(self, node: Node, assumed: object = None) -> HostArray:
        if not self._has_values(node):
            raise NotImplementedError("the result's size would differ between a batch's examples")
        self.peeked.append(node)
        if not self.tensors_read_by([node]):
            if self._bridge or self.on_cpu:
                return super().peek(node)
            # The GPU is only assumed, so nothing can run there.
            return np.asarray(self.run(self._prepared(Request((node,), CPU, download=True)))[0])
        if self._bridge is None:
            return np.full(node.shape, self._guess, node.dtype)
        run = self._prepared(Request((node,), self.device, download=True))
        reading = Reading(run, self.tensors_read_by([node]))
        (values,) = map(np.asarray, reading.results(self._bridge, self._tensors))
        self.rereads.append((reading, values.tobytes()))
        return values

    def compute(self, holders: Sequence[Holder], reason: str) -> NoReturn:
        raise NotImplementedError(f"no gradient would flow through this step, as {reason}")

    def _has_values(self, node: Node) -> bool:
        """One example of a batch has none."""
        slots = (each.slot for each in in_order([node]) if type(each) is Input)
        return all(k < len(self.tensors) or type(self.inputs[k]) is np.ndarray for k in slots)
