"""Keeps the sorts of the indices that a layer has met lately, and finds them by their values.

A layer that adds self loops makes a new tensor of the same graph at each call, and a user may
change a graph in place. Comparing the values serves both, and costs far less than a sort.
"""

import weakref
from dataclasses import dataclass

import torch
from torch import Tensor

from accy.torch.grouping import segments

_KEPT = 4  # A layer keeps at most this many times as many ids as its largest sort has.
_FEWEST_IDS_KEPT = 2**20  # It may always keep this many.


@dataclass(eq=False)
class Sort:
    tensors: tuple[Tensor, Tensor, Tensor | None]  # A copy of the ids, the offsets and any order.

    def is_of(self, index: Tensor, extent: int) -> bool:
        ids, offsets, _ = self.tensors
        is_alike = len(offsets) == extent + 1 and ids.dtype == index.dtype
        return is_alike and ids.device == index.device and torch.equal(ids, index)


# The layers of a model share their sorts. One that no layer keeps is freed.
_SHARED = weakref.WeakValueDictionary[int, Sort]()


class Sorts:
    """The sorts that one layer keeps. A copied or loaded layer starts with none."""

    def __init__(self) -> None:
        self._recent: list[Sort] = []

    def __reduce__(self) -> tuple[type["Sorts"], tuple[()]]:
        return Sorts, ()

    def of(self, index: Tensor, extent: int) -> Sort | None:
        """The index's sort, or None unless it is a 1-D index into an axis of that extent."""
        if index.dim() != 1 or index.dtype not in (torch.int32, torch.int64) or not len(index):
            return None
        known = (each for ref in _SHARED.valuerefs() if (each := ref()))
        sort = next((e for e in known if e.is_of(index, extent)), None) or _sorted(index, extent)
        if sort:
            self._keep(sort)
        return sort

    def _keep(self, sort: Sort) -> None:
        recent = [sort, *(each for each in self._recent if each is not sort)]
        sizes = [len(each.tensors[0]) for each in recent]
        while sum(sizes) > max(_KEPT * max(sizes), _FEWEST_IDS_KEPT) or len(sizes) > 64:
            sizes.pop()
        self._recent = recent[: len(sizes)]


def _sorted(index: Tensor, extent: int) -> Sort | None:
    with torch.inference_mode(False):  # A later call may save them for a gradient.
        ids = index.clone(memory_format=torch.contiguous_format)
        try:
            made = segments(segment_ids=ids, num_segments=extent)
        except ValueError:  # An id is out of range, which the call itself will say.
            return None
    sort = _SHARED[id(ids)] = Sort((ids, made._offsets, made._order))
    return sort
