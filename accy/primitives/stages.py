"""Builds a primitive's pipeline. Each kernel is declared where it is launched."""

import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from accy.errors import DeviceLimitExceeded
from accy.expressions.access import NamedArray, Space, arrays_of
from accy.expressions.dtypes import CARRIERS, RECORD
from accy.expressions.expression import Expression
from accy.expressions.operators import Monoid
from accy.expressions.printing import scalar_name
from accy.expressions.routines import (
    Patch,
    Routine,
    fields_of,
    index_routine,
    load_routine,
    operator_routines,
    prefetch_routine,
    record,
    result_prefetch_routine,
    row_prefetch_routine,
    run_routine,
    store_routine,
    word_routines,
)
from accy.expressions.tracing import freeze, parameters
from accy.model.builder import PipelineBuilder
from accy.model.derivation import Derivation, Scalar, extent, product
from accy.model.device import ArtifactFormat, Target
from accy.model.kernel import Access, BufferParameter, Kernel, ScalarParameter
from accy.model.launch import Launch
from accy.model.pipeline import Reference
from accy.model.validation import MOST_SCALARS

T = TypeVar("T", bound=Hashable)

# The group size of stages that have no schedule. Every Vulkan device allows 128 threads.
HELPER_THREADS = 128


class Argument(NamedTuple):
    """A buffer, and how a kernel accesses it. The default is to read it, element by element."""

    buffer: Reference
    dtype: str  # RECORD for accumulators.
    access: Access = "read"
    quads: bool = False

    def written(self) -> "Argument":
        return self._replace(access="write")

    def updated(self) -> "Argument":
        return self._replace(access="update")

    def in_quads(self, quads: bool = True) -> "Argument":
        return self._replace(quads=quads)


class Function(NamedTuple):
    """A routine for a kernel to call, and what the names in it stand for."""

    routine: Routine
    arrays: Mapping[str, Argument]
    sizes: Mapping[str, Derivation]


class Binding(NamedTuple):
    """A load or a store, and what the names in it stand for."""

    expression: Expression
    space: Space
    arrays: Mapping[str, Argument]
    sizes: Mapping[str, Derivation]
    clamps: bool = False

    def as_load(self, patch: Patch | None = None) -> Function:
        return self._function(load_routine(self.expression, self.space, patch, clamps=self.clamps))

    def flattened(self) -> "Binding":
        """The same cells as one column, so that a vector may run on from one row into the next."""
        return self._replace(space=Space(self.space.rows + self.space.columns))

    @property
    def accessed(self) -> list[NamedArray]:
        return arrays_of("read", self.expression) + arrays_of("write", self.expression)

    def along_last_axis(self) -> list[NamedArray]:
        """The arrays that may move in vectors. The others have one element for a whole line."""
        last = (*self.space.rows, *self.space.columns)[-1:]
        return [array for array in self.accessed if array.axes[-1:] == last]

    def as_run(self) -> Function:
        return self._function(run_routine(self.expression, self.space))

    def as_prefetch(self) -> Function:
        return self._function(prefetch_routine(self.expression, self.space))

    def as_row_prefetch(self) -> Function:
        return self._function(row_prefetch_routine(self.expression, self.space))

    def as_result_prefetch(self) -> Function:
        return self._function(result_prefetch_routine(self.expression, self.space))

    def as_store(
        self, fields: Sequence[str], patch: Patch | None = None, *, counted: bool = False
    ) -> Function:
        routine = store_routine(
            self.expression, fields, self.space, patch, counted=counted, clamps=self.clamps
        )
        return self._function(routine)

    def as_index(self, name: str) -> Function:
        return self._function(index_routine(name, self.expression, *self.space.rows))

    def _function(self, routine: Routine) -> Function:
        return Function(routine, self.arrays, self.sizes)


class Observation(NamedTuple):
    """A decision that was made from the sizes while a pipeline was built.

    The pipeline serves other sizes only if every such decision has the same outcome for them.
    """

    decide: Callable[..., Hashable]
    of: tuple[Derivation, ...]
    outcome: Hashable


class Stages:
    def __init__(self, gpu: Target, scalars: Mapping[str, int]) -> None:
        self.gpu, self.build = gpu, PipelineBuilder()
        self.is_cuda = gpu.format is ArtifactFormat.CUDA_PTX
        self.on_cpu = gpu.format is ArtifactFormat.CPU_NATIVE
        # The smallest size of a Vulkan subgroup, or 0 if there are none. It is capped at 32, as no
        # kernel gains from a larger one.
        self._fewest_lanes = min(gpu.fewest_lanes, 32) if "subgroups" in gpu.features else 0
        self._native_types = gpu.features - {"subgroups"}
        self.sizes: dict[str, Derivation] = {name: self.build.scalar() for name in scalars}
        self.arrays: dict[str, Argument] = {}
        self.observations: list[Observation] = []
        self._known = tuple(scalars.values())

    def fewest_lanes(self, threads: int) -> int:
        """Or 0 for a group that uses no subgroups, as it could not fill one of 128 lanes."""
        return 0 if threads % 128 else self._fewest_lanes

    def observe(self, decide: Callable[..., T], *of: Derivation) -> T:
        """Calls `decide` on this call's values of the derivations, and records the outcome.

        A primitive sees sizes only through this, so the planner knows which others its pipeline
        serves.
        """
        outcome = decide(*(extent(derivation, self._known, 64) for derivation in of))
        self.observations.append(Observation(decide, of, outcome))
        return outcome

    def is_at_most(self, value: Derivation, limit: int) -> bool:
        return self.observe(limit.__ge__, value)

    def extent(self, axes: Sequence[str]) -> Derivation:
        return product(self.sizes[axis] for axis in axes)

    def operand(self, array: NamedArray) -> None:
        buffer = self.build.operand(array.dtype, self.extent(array.axes))
        self.arrays[array.name] = Argument(buffer, array.dtype)

    def result(self, dtype: str, length: Derivation, *, zeroed: bool = False) -> Argument:
        return Argument(self.build.result(dtype, length, zeroed=zeroed), dtype)

    def results(self, arrays: Sequence[NamedArray], *, zeroed: bool = False) -> None:
        for name, dtype, axes, _ in arrays:
            self.arrays[name] = self.result(dtype, self.extent(axes), zeroed=zeroed)

    def scratch(
        self, length: Derivation, dtype: str = "uint32", *, zeroed: bool = False
    ) -> Argument:
        return Argument(self.build.intermediate(dtype, length, zeroed=zeroed), dtype)

    def accumulators(
        self, operator: Monoid, length: Derivation, *, zeroed: bool = False
    ) -> Argument:
        if len(operator.fields) == 1:
            return self.scratch(length, CARRIERS[operator.fields[0]], zeroed=zeroed)
        return self.scratch(length * (operator.nbytes // 4), zeroed=zeroed)._replace(dtype=RECORD)

    def bind(self, expression: Expression, space: Space) -> Binding:
        return Binding(expression, space, self.arrays, self.sizes, self.on_cpu)

    def add(
        self,
        name: str,
        buffers: Mapping[str, Argument],
        scalars: Mapping[str, Derivation],
        *,
        groups: Derivation,
        threads: int = HELPER_THREADS,
        constants: Mapping[str, int | str],
        shared_bytes: int = 0,
        operator: Monoid | None = None,
        fields: Sequence[str] = (),
        arithmetic: Sequence[Routine] = (),
        functions: Sequence[Function] = (),
        in_place: Sequence[str] = (),
    ) -> None:
        """Launches the kernel `name`, which is given as folder/file.entry.

        Besides `buffers` and `scalars`, it gets the scalar `groups`, and what its `functions` use.
        An `operator` gives it `combine`, `identity`, `settle` and its accumulator's `fields`.
        """
        buffers, scalars = dict(buffers), {"groups": groups, **scalars}
        for routine, arrays, sizes in functions:
            scalars |= {scalar_name(each): sizes[each] for each in routine.scalars}
            for array, is_written, lanes in routine.accesses:
                argument = buffers.get(array.name) or arrays[array.name]._replace(dtype=array.dtype)
                argument = argument.in_quads(argument.quads or lanes > 0)
                buffers[array.name] = argument.written() if is_written else argument
        if operator:
            fields, arithmetic = operator.fields, [*operator_routines(operator), *arithmetic]
            traits = {"COMMUTATIVE": operator.commutative, "MONOTONE": operator.is_monotone}
            constants = {**constants, **{name: int(has) for name, has in traits.items()}}
            if operator.unflagged and self.on_cpu:
                constants["HOLDS_ANY"] = f"f{len(fields) - 1}"
            if operator.combine.is_long and self.on_cpu:
                constants["IS_LONG"] = 1
            if operator.narrow_fields:
                declared = (f"{CARRIERS[e]} f{k};" for k, e in enumerate(operator.part_fields))
                constants["PART_FIELDS"] = " ".join(declared)
        constants = {**constants, **{f"NATIVE_{each}": 1 for each in sorted(self._native_types)}}
        if operator and shared_bytes and (fewest := self.fewest_lanes(threads)):
            words = word_routines(operator)
            arithmetic = [*dict.fromkeys([*arithmetic, *words])]
            constants |= {"FEWEST_LANES": fewest, "ACC_WORDS": operator.words}
        if len(scalars) > MOST_SCALARS and not self.on_cpu:
            raise DeviceLimitExceeded(
                f"the kernel needs {len(scalars)} words of sizes and numbers, and the limit is "
                f"{MOST_SCALARS}; reshape the arrays to fewer axes"
            )
        source, entry = name.split(".")
        kernel = Kernel(
            target=f"accy.kernel.{name.replace('/', '.')}{f'_{operator.name}' if operator else ''}",
            version=1,
            format=self.gpu.format,
            source=source,
            entry=entry,
            buffers=tuple(map(self._parameter, buffers, buffers.values())),
            scalars=tuple(map(self._scalar, scalars, scalars.values())),
            launch=Launch.derived(Scalar(0), threads),
            constants=tuple(constants.items()),
            shared_bytes=shared_bytes,
            fields=tuple(fields),
            arithmetic=tuple(arithmetic),
            accesses=tuple(function.routine for function in functions),
            in_place=tuple(in_place),
        )
        # The digest tells apart kernels that differ in any way, such as in their loads.
        digest = hashlib.sha256(repr(kernel).encode()).hexdigest()[:8]
        kernel = replace(kernel, target=f"{kernel.target}_{digest}")
        self.build.stage(kernel, [each.buffer for each in buffers.values()], [*scalars.values()])

    def _scalar(self, name: str, value: Derivation) -> ScalarParameter:
        return ScalarParameter(
            name, fixed=value if self.on_cpu and isinstance(value, int) else None
        )

    def _parameter(self, name: str, argument: Argument) -> BufferParameter:
        stored = self.build.buffer(argument.buffer).dtype
        if argument.dtype == RECORD:
            return BufferParameter(name, stored, argument.access, accumulators=True)
        is_opaque = argument.dtype != stored
        return BufferParameter(name, argument.dtype, argument.access, argument.quads, is_opaque)


def load_from(
    x: Argument, operator: Monoid, rows: Derivation, width: Derivation | None = None
) -> Binding:
    """The plain load of a buffer of accumulators."""
    array, space, sizes = _plain("partials_in", x, rows, width)
    cell = array.read()
    fields = fields_of(cell, dtypes=operator.fields) if x.dtype == RECORD else [cell]
    return Binding(freeze(fields), space, {array.name: x}, sizes)


def store_to(
    y: Argument, operator: Monoid, rows: Derivation, width: Derivation | None = None
) -> Binding:
    """The plain store to a buffer of accumulators."""
    array, space, sizes = _plain("partials_out", y, rows, width)
    fields = parameters(operator.fields)
    write = array.write(record(fields) if y.dtype == RECORD else fields[0])
    return Binding(freeze([write]), space, {array.name: y}, sizes)


def _plain(
    name: str, buffer: Argument, rows: Derivation, width: Derivation | None
) -> tuple[NamedArray, Space, dict[str, Derivation]]:
    sizes = {"partial_rows": rows} | ({} if width is None else {"partial_width": width})
    axes = tuple(sizes)
    return NamedArray(name, buffer.dtype, axes), Space(axes[:1], axes[1:]), sizes
