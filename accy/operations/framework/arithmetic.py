"""The arithmetic of one scan or reduction: its operator, and the casts on either side of it."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from accy.arguments.call import Call
from accy.arguments.dtypes import Dtype, check_computable, check_numeric, part_of
from accy.arguments.out import Out
from accy.arguments.placement import DeviceLike
from accy.cpu.backend import Hazard
from accy.expressions.access import NamedArray, number, size
from accy.expressions.dtypes import name_of
from accy.expressions.expression import Expression
from accy.expressions.folds import PROD, Accumulation, Fold, accumulated_in, carried_as
from accy.expressions.identities import apart_from_its_identity
from accy.expressions.operators import Monoid
from accy.expressions.scaled import complex_product
from accy.expressions.tracing import Value, cast, freeze, inline, parameters, where
from accy.operations.framework import parts
from accy.operations.framework.operator import Operator, digest
from accy.operations.framework.settling import rank_of, settled, with_last_weights
from accy.primitives.primitive import Primitive
from accy.primitives.tiles import tag
from accy.runtime.execution import Layout, Retry
from accy.runtime.samples import Samples

CARRIED = number("carried", "int64")  # How many rows a carry is the total of.


# These come from caches, so comparing them by identity is enough, and is far quicker.
@dataclass(frozen=True, eq=False)
class Arithmetic:
    """Each tuple of dtypes has one for each field of an element."""

    accumulation: Accumulation
    sources: tuple[Dtype, ...]
    results: tuple[Dtype, ...]  # Each element is cast to these before it is combined.
    outputs: tuple[Dtype, ...]  # What is stored: a resident `out` may have another dtype.
    by_parts: bool  # Whether complex numbers are taken as two columns.
    types: str  # For a tuning key.
    samples: Samples
    in_pairs: bool = False  # Whether complex numbers are taken as two fields.
    yields: tuple[Dtype, ...] = ()  # What `leave` gives, if that is not one of each of `results`.
    lacks: tuple[tuple[str, ...], ...] = ()  # The axes that each source is broadcast along.
    # In a chunk, it gives its fields as they are, perhaps with the rows' count; or it takes
    # in a carry from earlier chunks.
    role: Literal["whole", "partial", "counted", "carried"] = "whole"
    marks_negatives: bool = False  # Whether a negative element is read as NaN.
    takes_wrapped: bool = False  # Whether `enter` also takes a weighted row, wrapped to int64.
    # A slower arithmetic, with which the CPU starts again if this one meets any of the hazards.
    safe: "Arithmetic | None" = None
    hazards: Hazard = Hazard.OVERFLOW | Hazard.UNDERFLOW

    def __reduce__(self) -> tuple[Any, ...]:
        return _kept, tuple(vars(self).values())

    def partial(self, is_reversed: bool, counts: bool = False) -> "Arithmetic":
        operator = _mirrored(self.operator) if is_reversed else self.operator
        accumulation = self.accumulation._replace(operator=operator)
        return self._in_chunks("counted" if counts else "partial", accumulation=accumulation)

    def summarising(self, is_reversed: bool, rows: int) -> "Arithmetic":
        """`partial` for a chunk of a scan. Its last fields are those of `with_last_weights`."""
        partial = self.partial(is_reversed)
        if not self.float_sums:
            return partial
        ranks = "int32" if rows < 2**31 - 1 else "int64"  # A vector holds twice as many.
        tracking = with_last_weights(
            partial.accumulation, self.float_sums, len(self.results), is_reversed, ranks
        )
        return partial._with(accumulation=tracking)

    def carried(self) -> "Arithmetic":
        return self._in_chunks("carried")

    def reading(self, sources: tuple[Dtype, ...]) -> "Arithmetic":
        """For an `initial` of these dtypes."""
        return self._with(sources=sources, marks_negatives=False)

    def of_weights(self) -> "Arithmetic":
        safe = self.safe and self.safe.of_weights()
        return self._with(marks_negatives=True, safe=safe)

    def for_call(self, call: Call) -> "Arithmetic":
        """Chunks pass their accumulators on, so one of them cannot start again with others."""
        return self.safe if self.safe and call.chunker else self

    def retry(self, build: Callable[["Arithmetic"], Primitive]) -> Retry | None:
        return Retry(build(self.safe), self.hazards) if self.safe else None

    def field_arrays(
        self, name: str, axes: tuple[str, ...], dtypes: Sequence[str]
    ) -> list[NamedArray]:
        named = self.operands(dtypes, name).items()
        return [NamedArray(key, dtype, axes + self.columns) for key, dtype in named]

    def after_carry(self, totals: list[Value], axes: tuple[str, ...], reaches: Any) -> list[Value]:
        """The totals, with the carry before them where it `reaches`."""
        carry = (
            each.read() for each in self.field_arrays("carried_in", axes, self.operator.fields)
        )
        joined, applies = inline(self.operator.combine, *carry, *totals), reaches & (CARRIED != 0)
        return [where(applies, *pair) for pair in zip(joined, totals, strict=True)]

    def before_next_chunk(
        self, results: list[Value], axes: tuple[str, ...], row: Value, reverse: bool
    ) -> list[Value]:
        """A chunk's prefixes, settled against the total from which the next chunk starts."""
        rank = rank_of(row, reverse) - cast(size("exclusive"), "int64")
        dtypes = [results[k].type for k in self.float_sums]
        ceilings = self.field_arrays("ceiling", axes, dtypes)
        last_weights = self.field_arrays("last_weight", axes, ["int64"] * len(dtypes))
        results = results.copy()
        for k, ceiling, last_weight in zip(self.float_sums, ceilings, last_weights, strict=True):
            results[k] = settled(results[k], rank, ceiling.read(), last_weight.read())
        return results

    @property
    def float_sums(self) -> tuple[int, ...]:
        """The positions of the results that are sums of floats."""
        return tuple(k for k in self.operator.float_sums if k < len(self.results))

    @property
    def operator(self) -> Monoid:
        return self.accumulation.operator

    @property
    def columns(self) -> tuple[str, ...]:
        """The axes that it adds to a space."""
        return parts.PARTS * self.by_parts

    def operands(self, arrays: Sequence[Any], name: str = "x") -> dict[str, Any]:
        return {_numbered(name, k): array for k, array in enumerate(arrays)}

    def read(self, axes: tuple[str, ...], **at: Value) -> list[Value]:
        values = []
        for k, (name, dtype) in enumerate(self.operands(self.sources).items()):
            own = tuple(axis for axis in axes if not self.lacks or axis not in self.lacks[k])
            values += self.read_one(name, dtype, own, **at)
        if self.marks_negatives:
            return [where(x < 0, np.nan, cast(x, name_of(self.results[0]))) for x in values]
        return values

    def read_one(self, name: str, dtype: Dtype, axes: tuple[str, ...], **at: Value) -> list[Value]:
        array = parts.array_of(name, dtype, axes, self.by_parts or self.in_pairs)
        if self.in_pairs:
            return parts.pair(array, **at)
        return [parts.own_part(array, **at) if self.by_parts else array.read(**at)]

    def enter(
        self, elements: Sequence[Value], row: Value | None = None, *, unrounded: bool = False
    ) -> list[Value]:
        """The operator's fields. A product that is `unrounded` is not narrowed to float16 first."""
        working = self._working(self.results)
        entered = map(cast, elements, map(carried_as, working) if unrounded else working)
        if row is not None and self.role != "whole":
            row = cast(row, "int64") + number("first_row", "int64")
        return inline(self.accumulation.enter, *entered, *[] if row is None else [row])

    def totals(self) -> list[Value]:
        """A store's parameters, which are the operator's fields."""
        return parameters(self.operator.fields)

    def leave(self, totals: Sequence[Value]) -> list[Value]:
        """The results, which are not yet rounded to their dtypes."""
        return inline(self.accumulation.leave, *totals)

    def write(self, results: Sequence[Value], axes: tuple[str, ...], **at: Value) -> Expression:
        writes, yields = [], self.yields or self.results
        for k, result in enumerate(map(cast, results, self._working(yields))):
            if self.in_pairs:
                array = parts.array_of(_numbered("y", k // 2), self.outputs[k // 2], axes, True)
                writes.append(array.write(result, parts=k % 2, **at))
                continue
            as_parts = self.by_parts or yields[k].kind != "c"
            array = parts.array_of(_numbered("y", k), self.outputs[k], axes, as_parts)
            writes += parts.write(array, result, self.by_parts, **at)
        return freeze(writes)

    def layouts(self, shape: tuple[int, ...]) -> list[Layout]:
        if self.role in ("whole", "carried"):
            return [Layout(shape, dtype) for dtype in self.outputs]
        dtypes = *self.operator.fields, *["int64"] * (self.role == "counted")
        return [Layout(shape + (2,) * self.by_parts, np.dtype(each)) for each in dtypes]

    def _in_chunks(self, role: str, **changes: Any) -> "Arithmetic":
        changes |= {"role": role, "types": f"{self.types}_{role}", "samples": "given", "lacks": ()}
        return self._with(**changes)

    def _with(self, **changes: object) -> "Arithmetic":
        """As `dataclasses.replace`, but the same changes give the same object."""
        return _kept(*(vars(self) | changes).values())

    def _working(self, dtypes: Sequence[Dtype]) -> list[str]:
        if self.in_pairs:
            return [name_of(part_of(each)) for each in dtypes for _ in range(2)]
        return [name_of(part_of(each) if self.by_parts else each) for each in dtypes]


@functools.lru_cache(1024)
def _kept(*fields: Any) -> Arithmetic:
    return Arithmetic(*fields)


_mirrored = functools.lru_cache(256)(Monoid.mirrored)


def of_accumulation(
    accumulation: Accumulation,
    sources: tuple[Dtype, ...],
    working: Dtype,
    yields: tuple[Dtype, ...],
    on_cpu: bool,
) -> Arithmetic:
    """For an operator of accy's own, which takes its sources in one dtype. The caller caches it."""
    names = [name_of(part_of(each)) for each in (*sources, working)]
    if not on_cpu:
        check_computable(*names)
    dtypes, types = (sources, (working,) * len(sources), yields), tag(*names)
    types += "_complex" * (in_pairs := working.kind == "c")
    return Arithmetic(accumulation, *dtypes, False, types, "given", in_pairs, yields)


def of_fold(
    call: Call, fold: Fold, source: Dtype, result: Dtype, out: Out | None = None
) -> Arithmetic:
    output = out.array.dtype if out and out.is_resident else result
    return _of_fold(fold, source, result, output, call.on_cpu).for_call(call)


def of_operator(
    operator: Operator, x: Any, device: DeviceLike, schedule: object
) -> tuple[Call, list[Any], Arithmetic]:
    """Also takes in `x`, as an array for each field."""
    if not isinstance(operator, Operator):
        raise TypeError(
            f"operator must be an accy.Operator, not {operator!r}; make one with "
            "accy.Operator(combine, identity)"
        )
    given = operator._unpack(x, "x")
    call, arrays = Call.on_all(given, device, schedule)
    for name, array in zip(given, arrays, strict=True):
        check_numeric(array.dtype, name)
        if array.shape != arrays[0].shape:
            raise ValueError(
                f"{name} has shape {array.shape}, and x[0] has {arrays[0].shape}; broadcast them "
                "to one shape"
            )
    dtypes = tuple(array.dtype for array in arrays)
    accumulation = operator._accumulation(tuple(map(name_of, dtypes)))
    return call, arrays, _of_users(accumulation, dtypes, call.on_cpu)


@functools.lru_cache(1024)
def _of_fold(fold: Fold, source: Dtype, result: Dtype, output: Dtype, on_cpu: bool) -> Arithmetic:
    if result.kind == "c" and fold is PROD:
        part = name_of(part_of(result))
        product = complex_product(part, accumulated_in(part, on_cpu))
        multiplying = of_accumulation(product, (source,), result, (result,), on_cpu)
        return replace(multiplying, outputs=(output,), samples="factors")
    by_parts = result.kind == "c" and fold.is_linear
    working = part_of(result) if by_parts else result
    if not on_cpu:
        check_computable(*map(name_of, [part_of(source), working, part_of(output)]))
    # Version 1 of the tuning records files a call that narrows its input under the result's dtype.
    narrows = (fold.selects or result.char in "?e") and not np.can_cast(source, result)
    is_cast = source.kind != "c" if result.kind == "c" else narrows
    types = tag(name_of(working if is_cast else part_of(source)), name_of(working))
    form = (source,), (result,), (output,), by_parts, types, fold.exact_on
    safe = fold.range_safe(working, source) if on_cpu else None
    accumulation = fold.accumulation(working, on_cpu, source)
    return Arithmetic(accumulation, *form, safe=Arithmetic(safe, *form) if safe else None)


@functools.lru_cache(1024)
def _of_users(accumulation: Accumulation, dtypes: tuple[Dtype, ...], on_cpu: bool) -> Arithmetic:
    if not on_cpu:
        check_computable(*(step.dtype for step in accumulation.operator.combine.steps))
    types = f"{tag(*map(name_of, dtypes))}_{digest(accumulation.operator)}"
    apart = apart_from_its_identity(accumulation)
    return Arithmetic(apart, dtypes, dtypes, dtypes, False, types, "given")


def _numbered(name: str, field: int) -> str:
    return f"{name}{field}" if field else name
