"""A pipeline that can be called on arrays."""

import functools
import os
from collections.abc import Callable, Sequence
from numbers import Real
from pathlib import Path
from typing import NoReturn

import numpy as np

from accy.arguments.placement import DeviceLike, accept, choose_device
from accy.errors import InvalidArtifact, LaunchArgumentMismatch
from accy.export import folder as exports
from accy.expressions.dtypes import name_of
from accy.model.device import Gpu
from accy.model.pipeline import Pipeline
from accy.model.plan import Plan
from accy.model.resolver import Resolver
from accy.operations.declaration import public_in_pipelines
from accy.runtime.arrays import Array
from accy.runtime.devices import backend_of
from accy.tuning.records import RECORDS


class Program:
    """A pipeline, from `Builder.finish` or `load`."""

    def __init__(self, pipeline_for: Callable[[Sequence[float], Gpu], Pipeline]) -> None:
        @functools.lru_cache(256)
        def plan(scalars: tuple[float, ...], gpu: Gpu, *more_keys: object) -> Plan:
            return Resolver(pipeline_for(scalars, gpu), gpu.format, gpu.limits).plan(scalars)

        self._cached_plan = plan

    @public_in_pipelines
    def run(
        self, *operands: object, scalars: Sequence[float], device: DeviceLike = None
    ) -> Array | tuple[Array, ...]:
        """The pipeline's result as a flat array, or a tuple if it has several.

        It runs where its resident operands are, or else on `device`. The results are NumPy arrays
        if the first operand is one, and are resident otherwise.
        """
        plan, gpu, arrays = self._check(operands, scalars, device)
        backend, from_host = backend_of(gpu), bool(arrays) and isinstance(arrays[0], np.ndarray)
        placed = [backend.upload(each) if isinstance(each, np.ndarray) else each for each in arrays]
        results = backend.run(plan, placed, download=from_host)
        return results[0] if len(results) == 1 else tuple(results)

    @public_in_pipelines
    def explain(
        self, *operands: object, scalars: Sequence[float], device: DeviceLike = None
    ) -> Plan:
        """The plan that `run` would launch."""
        return self._check(operands, scalars, device)[0]

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Program cannot be pickled; build or load it in each process")

    def _check(
        self, operands: Sequence[object], scalars: Sequence[float], device: DeviceLike
    ) -> tuple[Plan, Gpu, tuple[Array, ...]]:
        accepted = [accept(operand, f"operand {i}") for i, operand in enumerate(operands)]
        gpus = {gpu for _, gpu in accepted if gpu}
        if len(gpus) > 1:
            raise ValueError(
                f"the operands are on {' and '.join(map(str, gpus))}; put them on one device "
                "with accy.asarray(..., device=...)"
            )
        gpu = choose_device(device, next(iter(gpus), None))
        if not isinstance(gpu, Gpu):
            raise ValueError("a pipeline runs on a GPU; pass device='cuda' or device='vulkan'")
        if not isinstance(scalars, Sequence) or not all(isinstance(s, Real) for s in scalars):
            raise TypeError(f"scalars must be a list of numbers, not {scalars!r}")
        # The repr tells 5 from 5.0, and 0.0 from -0.0, which compare equal.
        plan = self._cached_plan(tuple(scalars), gpu, repr(scalars), RECORDS.revision)
        given = [(name_of(array.dtype), array.size) for array, _ in accepted]
        declared = [(name_of(buffer.type), buffer.length) for buffer in plan.operands]
        if given != declared:
            raise LaunchArgumentMismatch(
                f"with these scalars, {plan.target} takes operands of (dtype, size) {declared}, "
                f"not {given}"
            )
        return plan, gpu, tuple(array for array, _ in accepted)


@public_in_pipelines
def load(folder: str | os.PathLike[str]) -> Program:
    """What `accy export` wrote to a folder. Raises InvalidArtifact if any of it is damaged."""
    pipeline, format = exports.read(Path(folder))

    def pipeline_for(scalars: Sequence[float], gpu: Gpu) -> Pipeline:
        if gpu.format is not format:
            raise InvalidArtifact(
                f"{folder} holds {format.value}, which {gpu} does not run; export it with "
                f"--format {gpu.format.value}"
            )
        return pipeline

    return Program(pipeline_for)
