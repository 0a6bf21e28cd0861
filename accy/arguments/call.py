"""Where one call runs, and how its results get back to the caller."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from accy.arguments import tensors
from accy.arguments.bfloat16 import on_bits
from accy.arguments.out import Out, accept_out
from accy.arguments.placement import DeviceLike, as_array, choose_device, ready_for
from accy.arguments.results import Array
from accy.model.device import Device, Gpu
from accy.primitives.primitive import Primitive, Sizes
from accy.runtime.devices import backend_of
from accy.runtime.execution import Check, Job, Layout, decide, execute, is_inspected
from accy.runtime.samples import Samples


@dataclass(slots=True)
class Call:
    device: Device
    schedule: object = None
    from_host: bool = False  # Whether the results go back as NumPy arrays.
    is_main: bool = True  # Whether the job that it finishes with is the one to tune.
    is_last: bool = True  # Whether that job's results are the caller's.

    @classmethod
    def on(
        cls, x: Any, device: DeviceLike, schedule: object, argument: str = "x"
    ) -> tuple[Self, Any]:
        """The call that runs where `x` is, and `x` as an array."""
        array, gpu = as_array(x, argument)
        chosen = choose_device(device, gpu, argument)
        return cls(chosen, schedule, gpu is None), ready_for(chosen, array, argument)

    @classmethod
    def on_all(
        cls, given: Mapping[str, Any], device: DeviceLike, schedule: object
    ) -> tuple[Self, list[Any]]:
        """The same for several arrays, which are in one place. A number is in every place."""
        accepted = {name: as_array(value, name) for name, value in given.items()}
        places = {name: gpu for name, (array, gpu) in accepted.items() if gpu or array.ndim}
        first = next(iter(places), "x")
        for name, gpu in places.items():
            if gpu != places[first]:
                raise ValueError(
                    f"{name} is on {gpu or 'cpu'}, but {first} is on {places[first] or 'cpu'}; put "
                    "them on one device with accy.asarray(..., device=...)"
                )
        gpu = places.get(first)
        call = cls(choose_device(device, gpu, first), schedule, gpu is None)
        return call, [ready_for(call.device, array, name) for name, (array, _) in accepted.items()]

    @property
    def on_cpu(self) -> bool:
        return not isinstance(self.device, Gpu)

    @property
    def gpu(self) -> Gpu:
        assert isinstance(self.device, Gpu)
        return self.device

    def part(self, *, main: bool = False, last: bool = False) -> Self:
        """For one job of a composition. Only the `last` gives its results back to the caller."""
        schedule, from_host = self.schedule if main else None, self.from_host and last
        return type(self)(
            self.device, schedule, from_host, self.is_main and main, self.is_last and last
        )

    def accept(self, value: Any, argument: str) -> Any:
        """A further operand: on the host, or resident where the call runs."""
        array, gpu = as_array(value, argument)
        if gpu is not None and gpu != self.device:
            raise ValueError(
                f"{argument} is on {gpu}, but the call runs on {self.device}; put x and {argument} "
                "on one device with accy.asarray(..., device=...)"
            )
        return ready_for(self.device, array, argument)

    def place(self, array: Any) -> Any:
        """An operand of several jobs, which would each upload it."""
        if self.on_cpu or not isinstance(array, np.ndarray):
            return array
        return decide(lambda: backend_of(self.gpu).upload(array, blocking=True), assumed=array)

    def accept_out(self, value: Any, shape: tuple[int, ...]) -> Out | None:
        return accept_out(value, shape, self.device, self.from_host)

    def step(
        self,
        primitive: Primitive,
        sizes: Sizes,
        operands: Mapping[str, Any],
        layouts: Sequence[Layout] = (),
    ) -> list[Any]:
        """A job on the way to the main one. Its results stay on the device."""
        return execute(
            on_bits(Job(primitive, sizes, operands, self.device, layouts), is_last=False)
        )

    def finish(
        self,
        primitive: Primitive,
        sizes: Sizes,
        operands: Mapping[str, Any],
        layouts: Sequence[Layout],
        samples: Samples,
        out: Out | None = None,
        checks: Sequence[tuple[str, Check]] = (),
    ) -> list[Array]:
        """The main job. Its results are `out`, or else go where the arguments came from."""
        download = self.from_host and not (out and out.is_resident)
        target = out.array if out else None
        job = Job(primitive, sizes, operands, self.device, layouts, self.schedule, download, target)
        job.checks, job.samples = checks, samples if self.is_main else None
        results = execute(on_bits(job, is_last=self.is_last))
        if out and tensors.is_tensor(out.given) and not is_inspected():
            tensors.mark_written(out.given)
        return [out.given] if out else results
