"""Writes a pipeline down in the order in which it runs."""

from collections.abc import Sequence

from accy.model.derivation import Derivation, Scalar, substitute
from accy.model.kernel import Kernel
from accy.model.pipeline import Bound, Buffer, Pipeline, Reference, Role, Stage


class PipelineBuilder:
    def __init__(self) -> None:
        self._buffers: dict[Role, list[Buffer]] = {role: [] for role in Role}
        self._scalar_count = 0
        self._bounds: list[Bound] = []
        self._stages: list[Stage] = []
        self._kernels: list[Kernel] = []

    def buffer(self, reference: Reference) -> Buffer:
        return self._buffers[reference.role][reference.index]

    def scalar(self, bound: int | None = None) -> Scalar:
        scalar = Scalar(self._scalar_count)
        self._scalar_count += 1
        if bound is not None:
            self.bound(scalar, bound)
        return scalar

    def bound(self, of: Derivation, maximum: int) -> None:
        self._bounds.append(Bound(of, maximum))

    def operand(self, dtype: str, extent: Derivation) -> Reference:
        return self._add(Role.OPERAND, Buffer(dtype, extent))

    def result(self, dtype: str, extent: Derivation, *, zeroed: bool = False) -> Reference:
        return self._add(Role.RESULT, Buffer(dtype, extent, zeroed))

    def intermediate(self, dtype: str, extent: Derivation, *, zeroed: bool = False) -> Reference:
        return self._add(Role.INTERMEDIATE, Buffer(dtype, extent, zeroed))

    def stage(
        self, kernel: Kernel, buffers: Sequence[Reference], scalars: Sequence[Derivation]
    ) -> None:
        self._kernels.append(kernel)
        self._stages.append(Stage(kernel.target, kernel.version, tuple(buffers), tuple(scalars)))

    def include(
        self, inner: Pipeline, arguments: Sequence[Reference], scalars: Sequence[Derivation]
    ) -> None:
        """Adds the stages of another pipeline. `arguments` stand for its operands and results."""
        scratch = [
            self.intermediate(b.dtype, substitute(b.extent, scalars), zeroed=b.zeroed)
            for b in inner.intermediates
        ]
        outer = dict(zip(inner.buffers, [*arguments, *scratch], strict=True))
        self._kernels += inner.kernels
        for bound in inner.bounds:
            self.bound(substitute(bound.of, scalars), bound.maximum)
        for stage in inner.stages:
            buffers = tuple(outer[reference] for reference in stage.buffers)
            derived = tuple(substitute(derivation, scalars) for derivation in stage.scalars)
            self._stages.append(Stage(stage.target, stage.version, buffers, derived))

    def build(self, target: str, version: int = 1) -> Pipeline:
        operands, results, intermediates = (tuple(self._buffers[role]) for role in Role)
        return Pipeline(
            target,
            version,
            operands,
            results,
            intermediates,
            self._scalar_count,
            tuple(self._stages),
            tuple(dict.fromkeys(self._kernels)),
            tuple(self._bounds),
        )

    def _add(self, role: Role, buffer: Buffer) -> Reference:
        self._buffers[role].append(buffer)
        return Reference(role, len(self._buffers[role]) - 1)
