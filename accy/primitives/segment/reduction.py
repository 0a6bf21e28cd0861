"""What the stages of one segment reduction share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from accy.expressions.operators import Monoid
from accy.expressions.routines import Patch
from accy.model.derivation import Derivation
from accy.primitives.stages import HELPER_THREADS, Argument, Binding, Function, Stages


@dataclass(frozen=True)
class Reduction:
    """A segment reduction from a load of [rows, width] to a store of [segments, width]."""

    stages: Stages
    operator: Monoid
    load: Binding
    store: Binding
    offset_at: Function
    rows: Derivation
    segments: Derivation
    width: Derivation

    @property
    def is_flat(self) -> bool:
        return not self.load.space.columns

    @property
    def is_long(self) -> bool:
        """Whether each further copy of its arithmetic in a kernel is slow to compile."""
        parts = self.load.expression, self.operator.combine, self.store.expression
        return any(each.is_long for each in parts)

    def storing(self, patch: Patch | None = None) -> Function:
        return self.store.as_store(self.operator.fields, patch, counted=True)

    def add(
        self,
        name: str,
        buffers: Mapping[str, Argument],
        functions: Sequence[Function],
        *,
        groups: Derivation,
        threads: int = HELPER_THREADS,
        constants: Mapping[str, int],
        shared_bytes: int = 0,
    ) -> None:
        self.stages.add(
            f"segment/{name}",
            buffers,
            {"rows": self.rows, "segments": self.segments, "width": self.width},
            groups=groups,
            threads=threads,
            constants=constants,
            shared_bytes=shared_bytes,
            operator=self.operator,
            functions=[self.offset_at, *functions],
        )
