"""Adds kernels to a pipeline, each declared where it is launched."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from accy.model.builder import PipelineBuilder
from accy.model.derivation import Derivation, Scalar
from accy.model.device import ArtifactFormat
from accy.model.kernel import BufferParameter
from accy.model.pipeline import Reference
from accy.ops.arithmetic import Arithmetic
from accy.ops.kernels import HELPER_THREADS, declare


class Argument(NamedTuple):
    parameter: BufferParameter
    buffer: Reference

    def read_as(self, name: str) -> "Argument":
        return Argument(replace(self.parameter, name=name, access="read"), self.buffer)

    def written_as(self, name: str) -> "Argument":
        return Argument(replace(self.parameter, name=name, access="write"), self.buffer)

    def updated(self) -> "Argument":
        return Argument(replace(self.parameter, access="update"), self.buffer)

    def in_quads(self, quads: bool = True) -> "Argument":
        return Argument(replace(self.parameter, quads=quads), self.buffer)


class Stages:
    """A pipeline under construction, whose kernels share one arithmetic."""

    def __init__(self, format: ArtifactFormat, arithmetic: Arithmetic) -> None:
        self.build, self.format, self.arithmetic = PipelineBuilder(), format, arithmetic

    def operand(self, name: str, dtype: str, extent: Derivation) -> Argument:
        return Argument(BufferParameter(name, dtype), self.build.operand(dtype, extent))

    def result(self, dtype: str, extent: Derivation) -> Argument:
        return Argument(BufferParameter("y", dtype, "write"), self.build.result(dtype, extent))

    def partials(self, name: str, extent: Derivation) -> Argument:
        parameter = self.arithmetic.partials(name, "write")
        return Argument(parameter, self.build.intermediate(parameter.dtype, extent))

    def words(self, name: str, extent: Derivation) -> Argument:
        parameter = BufferParameter(name, "uint32", "write")
        return Argument(parameter, self.build.intermediate("uint32", extent))

    def zeros(self, name: str, extent: Derivation, dtype: str = "uint32") -> Argument:
        parameter = BufferParameter(name, dtype, "update")
        return Argument(parameter, self.build.intermediate(dtype, extent, zeroed=True))

    def variant(self, *arguments: Argument) -> str:
        return self.arithmetic.variant(*(argument.parameter for argument in arguments))

    def add(
        self,
        name: str,
        variant: str,
        arguments: Sequence[Argument],
        scalars: Mapping[str, Derivation],
        *,
        groups: Callable[..., Derivation],
        threads: int = HELPER_THREADS,
        constants: Mapping[str, int | str],
        shared_bytes: int = 0,
    ) -> None:
        """The kernel `name`, given as source.entry. `groups` is called with its scalars."""
        kernel = declare(
            self.format,
            name,
            variant,
            [argument.parameter for argument in arguments],
            list(scalars),
            groups=groups(*map(Scalar, range(len(scalars)))),
            threads=threads,
            constants={**constants, **self.arithmetic.constants},
            shared_bytes=shared_bytes,
        )
        self.build.stage(kernel, [argument.buffer for argument in arguments], [*scalars.values()])
