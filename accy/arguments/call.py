"""Where one call runs, and how its results get back to the caller."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from accy.arguments import tensors
from accy.arguments.bfloat16 import on_bits
from accy.arguments.out import Out, accept_out
from accy.arguments.placement import DeviceLike, as_array, choose_device, ready_for
from accy.arguments.results import Array
from accy.cpu.probe import CPU
from accy.errors import TooLarge
from accy.model.device import Device, Gpu
from accy.primitives.primitive import MAX_LENGTH, Primitive, Sizes
from accy.runtime.devices import backend_of, gpu_of
from accy.runtime.execution import Check, Job, Layout, Retry, decide, execute, is_inspected
from accy.runtime.samples import Samples


class Chunker:
    """Given as `device=`, it takes over the scan or the reduction that an operation ends in.

    The operation takes in its arguments and chooses its arithmetic as for the CPU, which copies
    nothing. Each method has the arguments of the function of that name in `operations/jobs`.
    """

    scan_lines: Callable[..., list[Any]]
    scan_rows: Callable[..., list[Any]]
    reduce_rows: Callable[..., list[Any]]

    def check_on_host(self, gpu: Gpu | None) -> None:
        """Of where x or `out` is resident."""


@dataclass(slots=True)
class Call:
    device: Device
    schedule: object = None
    from_host: bool = False  # Whether the results go back as NumPy arrays.
    is_main: bool = True  # Whether the job that it finishes with is the one to tune.
    is_last: bool = True  # Whether that job's results are the caller's.
    argument: str = "x"  # The one to name, if the call is too large.
    chunker: Chunker | None = None
    chunks: int = 0  # How many there are, if this call is for one chunk.

    @classmethod
    def on(
        cls, x: Any, device: DeviceLike, schedule: object, argument: str = "x"
    ) -> tuple[Self, Any]:
        """The call that runs where `x` is, and `x` as an array."""
        array, gpu = as_array(x, argument)
        call = cls._where(gpu, device, schedule, argument)
        return call, call._ready(array, argument)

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
        call = cls._where(places.get(first), device, schedule, first)
        return call, [call._ready(array, name) for name, (array, _) in accepted.items()]

    @classmethod
    def _where(cls, gpu: Gpu | None, device: DeviceLike, schedule: object, argument: str) -> Self:
        if not isinstance(device, Chunker):
            return cls(
                choose_device(device, gpu, argument), schedule, gpu is None, argument=argument
            )
        device.check_on_host(gpu)
        return cls(CPU, schedule, True, argument=argument, chunker=device)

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
        flags = self.is_main and main, self.is_last and last
        return type(self)(
            self.device, schedule, from_host, *flags, self.argument, self.chunker, self.chunks
        )

    def accept(self, value: Any, argument: str) -> Any:
        """A further operand: on the host, or resident where the call runs."""
        array, gpu = as_array(value, argument)
        if gpu is not None and self.chunker:
            return decide(partial(backend_of(gpu).download, array))
        if gpu is not None and gpu != self.device:
            raise ValueError(
                f"{argument} is on {gpu}, but the call runs on {self.device}; put x and {argument} "
                "on one device with accy.asarray(..., device=...)"
            )
        return self._ready(array, argument)

    def _ready(self, array: Any, argument: str) -> Any:
        if self.chunker and not array.dtype.isnative and array.size > MAX_LENGTH:
            raise TooLarge(
                f"{argument} is too large: a byte-swapped array is copied whole, and may have at "
                f"most {MAX_LENGTH:,} elements; convert it to native byte order, a part at a time"
            )
        return ready_for(self.device, array, argument)

    def place(self, array: Any) -> Any:
        """An operand of several jobs, which would each upload it."""
        if self.on_cpu or not isinstance(array, np.ndarray):
            return array
        return decide(lambda: backend_of(self.gpu).upload(array, blocking=True), assumed=array)

    def accept_out(self, value: Any, shape: tuple[int, ...]) -> Out | None:
        if self.chunker:
            self.chunker.check_on_host(gpu_of(value))
        return accept_out(value, shape, self.device, self.from_host)

    def step(
        self,
        primitive: Primitive,
        sizes: Sizes,
        operands: Mapping[str, Any],
        layouts: Sequence[Layout] = (),
    ) -> list[Any]:
        """A job on the way to the main one. Its results stay on the device."""
        return self._execute(Job(primitive, sizes, operands, self.device, layouts), is_last=False)

    def finish(
        self,
        primitive: Primitive,
        sizes: Sizes,
        operands: Mapping[str, Any],
        layouts: Sequence[Layout],
        samples: Samples,
        out: Out | None = None,
        checks: Sequence[tuple[str, Check]] = (),
        retry: Retry | None = None,
    ) -> list[Array]:
        """The main job. Its results are `out`, or else go where the arguments came from."""
        download = self.from_host and not (out and out.is_resident)
        target = out.array if out else None
        job = Job(primitive, sizes, operands, self.device, layouts, self.schedule, download, target)
        job.checks, job.samples = checks, samples if self.is_main else None
        job.retry = retry
        results = self._execute(job, self.is_last)
        if out and tensors.is_tensor(out.given) and not is_inspected():
            tensors.mark_written(out.given)
        return [out.given] if out else results

    def _execute(self, job: Job, is_last: bool) -> list[Any]:
        job.chunks = self.chunks
        try:
            return execute(on_bits(job, is_last=is_last))
        except TooLarge as error:
            raise TooLarge(f"{self.argument} is too large: {error}") from None
