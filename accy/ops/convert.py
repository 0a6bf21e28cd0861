"""Another problem, with a pass that casts its input or its result."""

from dataclasses import dataclass
from typing import Literal

from accy.model.builder import PipelineBuilder
from accy.model.derivation import Derivation, Scalar, ceil_div
from accy.model.device import ArtifactFormat
from accy.model.kernel import BufferParameter
from accy.model.pipeline import Pipeline, Reference
from accy.model.schedule import Schedule
from accy.ops.kernels import HELPER_THREADS, declare, tag
from accy.ops.problem import Problem, Wrapper, finish


@dataclass(frozen=True)
class Converted(Wrapper):
    inner: Problem
    side: Literal["input", "result"]
    dtype: str  # What the caller has on that side.
    to_complex: bool = False  # Each element becomes two parts, of which the second is zero.

    @property
    def size(self) -> int:
        return self.inner.size * (2 if self.to_complex and self.side == "result" else 1)

    def pipeline(self, schedule: Schedule, format: ArtifactFormat) -> Pipeline:
        inner, build = self.inner.pipeline(schedule, format), PipelineBuilder()
        scalars = [build.scalar() for _ in range(inner.scalar_count)]
        (x, *others), (y,), parts = inner.operands, inner.results, 1 + self.to_complex

        def convert(source: Reference, target: Reference, count: Derivation, *types: str) -> None:
            kernel = declare(
                format,
                "convert.convert",
                tag(*types) + "_complex" * self.to_complex,
                [
                    BufferParameter("x", types[0], quads=True),
                    BufferParameter("y", types[1], "write", quads=True),
                ],
                ["count"],
                groups=ceil_div(Scalar(0), 4 * HELPER_THREADS),
                threads=HELPER_THREADS,
                constants={"PARTS": parts},
            )
            build.stage(kernel, [source, target], [count])

        if self.side == "input":
            count = ceil_div(x.extent, parts)
            given, cast = build.operand(self.dtype, count), build.intermediate(x.dtype, x.extent)
            rest = [build.operand(other.dtype, other.extent) for other in others]
            convert(given, cast, count, self.dtype, x.dtype)
            build.include(inner, [cast, *rest, build.result(y.dtype, y.extent)], scalars)
        else:
            operands = [build.operand(each.dtype, each.extent) for each in inner.operands]
            uncast = build.intermediate(y.dtype, y.extent)
            build.include(inner, [*operands, uncast], scalars)
            wanted = build.result(self.dtype, y.extent * parts)
            convert(uncast, wanted, y.extent, y.dtype, self.dtype)
        return finish(build, self)
