"""Segments that are checked and sorted once, and the count of segments that ids imply."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NoReturn
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from accy.arguments.array_like import ArrayLike
from accy.arguments.segments import OfAFrontEnd, Prepared, plain_segments
from accy.lazy.array import mapped_over
from accy.lazy.trace import Trace
from accy.operations.groups import largest_of
from accy.operations.segments import grouping
from accy.runtime.arrays import HostArray
from accy.torch.arguments import accept, check_groups
from accy.torch.bridge import Bridge
from accy.torch.dtypes import TORCHS
from accy.torch.registration import register, run
from accy.torch.running import unknown_size


class Segments(OfAFrontEnd):
    """What `accy.torch.segments` makes. It stands wherever offsets do, and has a `len()`.

    Each attribute is a new int64 tensor, as for `accy.Segments`.
    """

    _keys: Tensor | tuple[Tensor, ...] | None = None  # What no tensor holds is a NumPy array.
    _as_plain: grouping.Segments | None = None

    def __init__(
        self, offsets: Tensor, order: Tensor | None, rows: int | None, rising: bool, covers: bool
    ) -> None:
        """With `rows` of None, each call checks the offsets against its own, or clips them."""
        self._offsets, self._order, self._rows = offsets, order, rows
        self._rising, self._covers = rising, covers

    def __len__(self) -> int:
        return int(self._offsets.shape[0] - 1)

    def __repr__(self) -> str:
        return f"<accy.torch.Segments: {len(self):,} on {self._offsets.device}>"

    @property
    def offsets(self) -> Tensor:
        """Where each segment starts among the rows in `order`, and where the last one ends."""
        return self._offsets.clone()

    @property
    def counts(self) -> Tensor:
        """The number of rows in each segment."""
        return self._offsets.diff().clamp(min=0)

    @property
    def order(self) -> Tensor:
        """The stable order of the rows by their ids, with those in no segment last."""
        if self._order is None:
            return torch.arange(self._count_rows(), device=self._offsets.device)
        return self._order.clone()

    @property
    def ids(self) -> Tensor:
        """Each row's segment, or -1 if it is in none."""
        tensors = [torch.arange(1, self._offsets.shape[0], device=self._offsets.device)]
        integers = [self._count_rows()]
        recipe = f"spread(x=tensor, rows=integer, axis=0, offsets={self._noted(tensors, integers)})"
        return run(recipe, tensors, integers)[0] - 1

    @property
    def keys(self) -> object:
        """Each segment's key, or a tuple of such; or None. Strings and times are NumPy arrays."""
        return mapped_over(self._keys, object, copy.deepcopy)

    def to(self, device: torch.device | str) -> "Segments":
        """The same segments, for tensors on that device."""
        order = None if self._order is None else self._order.to(device)
        made = Segments(self._offsets.to(device), order, self._rows, self._rising, self._covers)
        made._keys = mapped_over(self._keys, Tensor, lambda each: each.to(device))
        return made

    def _plain(self) -> Prepared:
        """On the host, from where they serve any device."""
        if self._as_plain is None:
            offsets = self._offsets.cpu().numpy()
            order = None if self._order is None else self._order.cpu().numpy()
            if self._rows is None:
                made = grouping.segments(offsets, mode="raise" if self._covers else "clip")
            else:
                made = grouping.Segments(
                    len(self),
                    self._rows,
                    in_order=(offsets, order),
                    rising=self._rising,
                    covers=self._covers,
                )
            made._keys = mapped_over(self._keys, Tensor, lambda each: each.cpu().numpy())
            self._as_plain = made._upload_only_once({}, {})
        return self._as_plain

    def _noted(self, tensors: list[Tensor], integers: list[int]) -> str:
        """Its text in a recipe. What that stands for is added to the lists."""
        tensors.append(self._offsets)
        order = rows = "None"
        if self._order is not None:  # Its length is the number of rows.
            tensors.append(self._order)
            order = "tensor"
        elif self._rows is not None:
            integers.append(self._rows)
            rows = "integer"
        covers = self._covers and self._rows is not None
        return f"Segments(tensor, {order}, {rows}, {self._rising}, {covers})"

    def _count_rows(self) -> int:
        return count_of(self._offsets.clamp(min=0)) - 1 if self._rows is None else self._rows


def segments(
    offsets: ArrayLike = None,
    *,
    segment_ids: ArrayLike = None,
    num_segments: int | None = None,
    keys: ArrayLike = None,
    mode: Literal["raise", "clip", "drop"] = "raise",
) -> Segments:
    """Checks and sorts segments once, so that later calls and their gradients need do neither.

    Parameters
    ----------
    offsets, segment_ids, num_segments, mode
        As for `accy.segments`, with a tensor. The result serves that tensor's device.
    keys
        As for `accy.segments`. The result serves the device of the first, or else the CPU.

    Examples
    --------
    >>> accy.torch.segments(segment_ids=torch.tensor([1, 0, 1])).counts
    tensor([1, 2])
    """
    if keys is not None:
        first = keys[0] if isinstance(keys, tuple) and keys else keys
        given = mapped_over(keys, Tensor, Tensor.detach) if not isinstance(keys, list) else keys
        made = _by_keys(offsets, segment_ids=segment_ids, num_segments=num_segments, keys=given)
        return on_tensors(made, first.device if isinstance(first, Tensor) else torch.device("cpu"))
    check_groups("segments", offsets, segment_ids, num_segments)
    if isinstance(offsets, Segments):
        return offsets
    if isinstance(offsets, grouping.Segments | OfAFrontEnd):
        return on_tensors(offsets, torch.device("cpu"))
    if offsets is None:
        ids = accept("segments", segment_ids, "segment_ids")
        count = count_of(ids) if num_segments is None else num_segments
        is_eager = has_values(ids)
        own, order = _prepare(
            ids, int(count) if isinstance(count, Tensor) else count, mode, is_eager
        )
        is_sorted = is_eager and not order.shape[0]
        return Segments(own, None if is_sorted else order, ids.shape[0], True, mode == "raise")
    own, _ = _prepare(accept("segments", offsets, "offsets"), None, mode, True)
    if mode == "raise":
        return Segments(own, None, int(own[-1]) if has_values(own) else None, True, True)
    rises = has_values(own) and own.is_cpu and not (own.diff() < 0).any()
    return Segments(own, None, None, rises, False)


_PARTS = "_offsets", "_order", "_keys"


def _flattened(given: Segments) -> tuple[list[object], tuple[bool, bool]]:
    """An exported graph serves any sizes and any order, so the rows are counted by a full order."""
    order = given._order if given._order is not None or given._rows is None else given.order
    return [given._offsets, order, given._keys], (given._rising, given._covers)


def _unflattened(parts: Iterable[Tensor], flags: Sequence[bool]) -> Segments:
    offsets, order, keys = parts
    made = Segments(offsets, order, order.shape[0] if isinstance(order, Tensor) else None, *flags)
    made._keys = keys
    return made


def _with_paths(given: Segments) -> tuple[list[tuple[object, object]], object]:
    parts, flags = _flattened(given)
    return [*zip(map(pytree.GetAttrKey, _PARTS), parts, strict=True)], flags


pytree.register_pytree_node(
    Segments,
    _flattened,
    _unflattened,
    serialized_type_name="accy.torch.Segments",
    to_dumpable_context=list,
    from_dumpable_context=tuple,
    flatten_with_keys_fn=_with_paths,
)
torch.serialization.add_safe_globals([Segments])  # An exported program keeps its example inputs.

_converted: WeakKeyDictionary[Prepared, dict[torch.device, Segments]] = WeakKeyDictionary()


def _on_tensors(given: object, device: torch.device) -> Segments:
    """Any other front end's Segments, which are copied once for each device."""
    plain = plain_segments(given)
    assert isinstance(plain, grouping.Segments)

    def tensor_of(array: HostArray) -> Tensor:
        return torch.tensor(array, device=device) if array.dtype in TORCHS else array

    if device not in (known := _converted.setdefault(plain, {})):
        own = plain.to("cpu")
        offsets, order = (
            None if each is None else torch.tensor(each, dtype=torch.int64, device=device)
            for each in (own._offsets, own._order)
        )
        known[device] = Segments(offsets, order, own._rows, own._rising, own._covers)
        known[device]._keys = mapped_over(own.keys, np.ndarray, tensor_of)
    return known[device]


# The compiler cannot trace these two, and runs them between its graphs.
_by_keys: Callable[..., grouping.Segments] = torch.compiler.disable(grouping.segments)
on_tensors: Callable[[object, torch.device], Segments] = torch.compiler.disable(_on_tensors)


def count_of(ids: Tensor) -> int:
    """The greatest, plus one."""
    count: int = _past_greatest(ids).shape[0]
    return count


def has_values(tensor: Tensor) -> bool:
    """Whether Python may branch on its values, with nothing that would record only one branch."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or tensor.is_meta:
        return False
    return type(tensor) is Tensor and not torch._C._len_torch_dispatch_stack()


def _prepared(given: Tensor, count: int | None, mode: str, may_omit: bool) -> tuple[Tensor, Tensor]:
    """Offsets and an order, from ids and a count, or from offsets. An omitted order is empty."""
    bridge = Bridge([given])

    def work() -> tuple[Tensor, Tensor]:
        named = {"offsets" if count is None else "segment_ids": bridge.array(given)}
        device = bridge.side.found(bridge.device)
        made = grouping.segments(**named, num_segments=count, mode=mode, device=device)  # type: ignore[arg-type]
        offsets = bridge.side.tensor_of(made.offsets, torch.int64)
        if made._order is None:
            return offsets, torch.arange(0 if may_omit else len(given), device=given.device)
        return offsets, bridge.side.tensor_of(made._order, TORCHS[made._order.dtype]).long()

    return bridge.side.lending(bridge.device, work)  # type: ignore[no-any-return]


def _prepared_shapes(given: Tensor, count: int | None, *_: object) -> tuple[Tensor, Tensor]:
    edges, rows = (given.shape[0], 0) if count is None else (count + 1, given.shape[0])
    return given.new_empty(edges, dtype=torch.int64), given.new_empty(rows, dtype=torch.int64)


def _refuse_a_batch(*_: object) -> NoReturn:
    raise NotImplementedError(
        "accy.torch.segments: the examples of a batch must share their Segments; pass each one's "
        "ids to the function itself, as segment_ids"
    )


def _as_long_as_the_greatest(integers: Tensor) -> Tensor:
    """A size that depends on values reaches the compiler as the length of an empty tensor."""
    bridge, trace = Bridge([integers]), Trace()
    trace.device = bridge.side.found(bridge.device)

    def work() -> int:
        return largest_of(trace, trace.input(bridge.array(integers)))

    greatest = bridge.side.lending(bridge.device, work) if integers.numel() else -1
    return integers.new_empty(max(greatest + 1, 0), 0)


_prepare = register(
    "prepare_segments(Tensor given, SymInt? count, str mode, bool may_omit) -> (Tensor, Tensor)",
    _prepared,
    _prepared_shapes,
)
_past_greatest = register(
    "past_greatest(Tensor integers) -> Tensor",
    _as_long_as_the_greatest,
    lambda ids: ids.new_empty(unknown_size("segments", "give the number of segments"), 0),
)
torch.library.register_vmap(_prepare, _refuse_a_batch)
# The examples of a batch share one shape, so each gets the segments that any of them needs.
torch.library.register_vmap(_past_greatest, lambda _, dims, ids: (_past_greatest(ids), None))
