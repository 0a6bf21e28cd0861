"""Segments that are sorted once, as a pytree."""

import inspect
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from accy.arguments.array_like import ArrayLike
from accy.arguments.segments import OfAFrontEnd, Part, Prepared, check_one_way, plain_segments
from accy.jax.deferred import Deferring
from accy.jax.recording import Composite, operation_on, static
from accy.jax.trace import held_as, is_array
from accy.lazy.accepting import further_array
from accy.lazy.array import Lazy, mapped_over
from accy.lazy.trace import outside_any_trace
from accy.operations.declaration import public
from accy.operations.groups import groups_by_ids
from accy.operations.order.by_segments import compact_ids
from accy.operations.order.sorting import argsort
from accy.operations.scans import cumulative_sum
from accy.operations.segments import grouping
from accy.operations.segments.counts import segment_count

_PARTS: tuple[Part, ...] = "_offsets", "_order", "_ids"


@dataclass(frozen=True, eq=False)
class _HostKeys:
    """Keys that no JAX array holds, such as strings. `jit` tells them apart by their identity."""

    keys: object


def _attribute(name: str) -> property:
    """Makes a property that runs the plain attribute's program, so that it can be fused too."""
    body = inspect.unwrap(getattr(grouping.Segments, name).fget)

    def read(self: "Segments") -> Array:
        return operation_on(body, [_Whole(self)], {})

    return property(public(read, f"jax.Segments.{name}"), doc=body.__doc__)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class Segments(OfAFrontEnd, Composite):
    """What `accy.jax.segments` makes. It stands wherever offsets do, and has a `len()`.

    It is a pytree, so it may be an argument or a result of a jitted function.
    """

    _offsets: Array
    _order: Array | None = None  # None if the rows are in order.
    _ids: Array | None = None  # With these, some of the CPU's reductions need no order.
    _keys: Array | tuple[Array, ...] | None = None
    _host_keys: _HostKeys | None = field(default=None, metadata={"static": True})
    # With None, each call checks the offsets against its own rows, or clips them.
    _rows: int | None = field(default=None, metadata={"static": True})
    _rising: bool = field(default=True, metadata={"static": True})
    _covers: bool = field(default=True, metadata={"static": True})

    offsets, counts, order, ids = map(_attribute, ("offsets", "counts", "order", "ids"))

    def __len__(self) -> int:
        return int(self._offsets.shape[-1] - 1)

    def __repr__(self) -> str:
        return f"<accy.jax.Segments: {len(self):,}>"

    @property
    def keys(self) -> object:
        """Each segment's key, or a tuple of such; or None. What JAX cannot hold is NumPy's."""
        if self._host_keys is None:
            return self._keys
        return mapped_over(self._host_keys.keys, np.ndarray, np.copy)

    def to(self, device: jax.Device) -> "Segments":
        """The same segments, for arrays on that device."""
        moved: Segments = jax.device_put(self, device)
        return moved

    def _within(self, trace: Deferring) -> object:
        return _lazy(trace, self._offsets) if self._is_unchecked else self._prepared(trace)

    @property
    def _is_unchecked(self) -> bool:
        """Whether they come from traced offsets, which each call has to check for itself."""
        return self._rows is None and self._covers

    def _prepared(self, trace: Deferring) -> Prepared:
        arrays = self._offsets, self._order, self._ids
        made = self._made_of(*arrays)
        for part, array in zip(_PARTS, arrays, strict=True):
            node = None if array is None else _lazy(trace, array)._node
            trace.graph.known[id(made), part] = made, node
        return made

    def _plain(self) -> Prepared:
        """The same segments as accy's plain ones. From the host they serve any device."""
        offsets, order = mapped_over([self._offsets, self._order], Array, _on_host)
        if self._rows is None:
            mode: Literal["raise", "clip"] = "raise" if self._covers else "clip"
            return outside_any_trace(grouping.segments, offsets, mode=mode)
        made = self._made_of(offsets, order, None)
        made._keys = mapped_over(self.keys, Array, np.asarray)  # type: ignore[assignment]
        return made

    def _made_of(self, offsets: Array, order: Array | None, ids: Array | None) -> grouping.Segments:
        rising, covers = (each and not self._is_unchecked for each in (self._rising, self._covers))
        return grouping.Segments(
            len(self), self._rows, in_order=(offsets, order), ids=ids, rising=rising, covers=covers
        )


@dataclass
class _Whole(Composite):
    """Passes segments to an operation as `Segments`, where unchecked ones would go as offsets."""

    segments: Segments

    def _within(self, trace: Deferring) -> object:
        return self.segments._prepared(trace)


def _lazy(trace: Deferring, array: Array) -> Lazy:
    return Lazy(trace.graph, trace.deferred(array)._node)


def _on_host(positions: Array) -> Array:
    return np.asarray(positions, np.int64)


@partial(public, name="jax.segments")
def segments(
    offsets: ArrayLike = None,
    *,
    segment_ids: ArrayLike = None,
    num_segments: int | None = None,
    keys: ArrayLike = None,
    mode: Literal["raise", "clip", "drop"] | None = None,
) -> Segments:
    """Checks and sorts segments once, so that later calls and their gradients need do neither.

    Parameters
    ----------
    offsets, segment_ids, num_segments, mode
        As for `accy.segments`, with JAX's arrays, which may be traced. By default, offsets are
        checked, and ids that are out of range are dropped. `offsets` may be any `Segments`.
    keys
        As for `accy.segments`. They cannot be traced, as their values decide the sizes.

    Examples
    --------
    >>> accy.jax.segments(segment_ids=jnp.array([1, 0, 1, 7]), num_segments=2).counts
    Array([1, 2], dtype=int32)
    """
    if keys is not None:
        keys = mapped_over(keys, Array, lambda each: static(each, "keys"))
        named = {"segment_ids": segment_ids, "num_segments": num_segments, "keys": keys}
        return _of_plain(outside_any_trace(grouping.segments, offsets, **named))
    check_one_way(offsets, segment_ids, num_segments)
    if isinstance(offsets, Segments):
        return offsets
    if isinstance(plain := plain_segments(offsets), grouping.Segments):
        return _of_plain(plain)
    options = {} if mode is None else {"mode": mode}
    if offsets is not None:
        return _of_offsets(offsets, mode or "raise")
    own, order, ids = operation_on(sort_ids, [segment_ids, num_segments], options)
    if not isinstance(ids, jax.core.Tracer) and (np.diff(np.asarray(ids, np.int64)) >= 0).all():
        return Segments(own, _rows=ids.size, _covers=mode == "raise")
    return Segments(own, order, ids, _rows=ids.size, _covers=mode == "raise")


def sort_ids(given: ArrayLike, num_segments: int | None, mode: str = "raise") -> tuple[Array, ...]:
    """The offsets, the order and the ids. Each stray id comes last, as the number of segments."""
    ids = further_array(given, "segment_ids")
    if ids.ndim != 1:
        raise ValueError(f"segment_ids must be 1-D, not of shape {ids.shape}; use reshape(-1)")
    groups = groups_by_ids(ids, ids.size, num_segments, mode)
    ids = ids._with(compact_ids(groups))
    counts = segment_count(ids, segment_ids=ids, num_segments=groups.segments, mode="drop")
    return cumulative_sum(counts, include_initial=True), argsort(ids), ids


def _of_offsets(offsets: ArrayLike, mode: str) -> Segments:
    if not isinstance(offsets, jax.core.Tracer):
        return _of_plain(outside_any_trace(grouping.segments, np.asarray(offsets), mode=mode))
    if mode not in ("raise", "clip"):
        raise ValueError(f"with offsets, mode must be 'raise' or 'clip', not {mode!r}")
    return Segments(offsets, _rising=mode == "raise", _covers=mode == "raise")


def _of_plain(plain: grouping.Segments) -> Segments:
    own = plain.to("cpu")
    keys = own.keys
    columns = keys if isinstance(keys, tuple) else () if keys is None else (keys,)
    are_held = all(is_array(e) and (e.astype(held_as(e.dtype)) == e).all() for e in columns)
    parts = [outside_any_trace(getattr, own, each) for each in _PARTS]
    with jax.ensure_compile_time_eval():  # Captured segments keep their values under `jit`.
        offsets, order, ids, held = mapped_over(
            [*parts, keys if are_held else None], np.ndarray, jnp.array
        )
    host_keys = None if are_held else _HostKeys(keys)
    return Segments(offsets, order, ids, held, host_keys, own._rows, own._rising, own._covers)
