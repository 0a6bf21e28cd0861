"""Forward scans of a flat array."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from accy.expressions.operators import Monoid
from accy.expressions.routines import word_routines
from accy.model.derivation import Derivation, ceil_div, minimum
from accy.model.device import ArtifactFormat, Gpu
from accy.model.schedule import Schedule
from accy.primitives.primitive import MAX_LENGTH, Fused, HostArrays, Sizes
from accy.primitives.scan import look_back
from accy.primitives.scan.in_numpy import scan_lines, short_scan
from accy.primitives.scan.on_cpu import add_scan
from accy.primitives.stages import Argument, Binding, Stages, load_from, store_to
from accy.primitives.tiles import QUAD, cuda_vector, group_scan_bytes, is_serial, tile_of
from accy.tuning.key import bucket

# `one_block` is the default up to the first length, and a candidate for tuning up to the second.
ONE_BLOCK_DEFAULT = 2**14
ONE_BLOCK_LIMIT = 2**16

_WIDE_BYTES = 16

_ONE_BLOCK = [
    Schedule("one_block", threads, items)
    for threads, items in [(32, 4), (64, 4), (128, 4), (256, 4), (256, 16)]
]
_OF_AGGREGATES = Schedule("one_block", 128, 16)
# Threads, and 32-bit words for each. Going by register use, the first shape keeps 96 KiB of float32
# in flight on each H100 multiprocessor. The second has the same tile, and keeps 64 KiB.
_LOOK_BACK = [(256, 32), (512, 16), (256, 16), (128, 24)]
_FALLBACK = [Schedule("decoupled_fallback", threads, 16) for threads in (256, 128)]
_THREE_STAGES = [
    Schedule("reduce_then_scan", 256, 16),
    Schedule("reduce_then_scan", 128, 16),
    Schedule("reduce_then_scan", 512, 8),
    Schedule("scan_then_add", 256, 16),
]
# On a software driver barriers are slow and long sequential reads are fast, so a thread takes a
# whole tile. The tile is not a power of two, so neighbouring threads' tiles fall in different cache
# sets.
_SERIAL = [Schedule("reduce_then_scan_serial", 32, items) for items in (2064, 4112)]


@dataclass(frozen=True)
class FlatScan(Fused):
    """A scan over a space of one axis, `count`."""

    family = "scan"
    cpu_algorithm = "chained"
    own_scalars = ("count", "exclusive")

    operator: Monoid

    def extents(self, sizes: Sizes) -> tuple[int, ...]:
        return (sizes["count"],)

    def candidates(self, sizes: Sizes, gpu: Gpu) -> list[Schedule]:
        count, tiled = sizes["count"], _tiled_schedules(gpu, self.operator.nbytes)
        if count > ONE_BLOCK_LIMIT:
            return tiled
        blocks = _ONE_BLOCK[:-1] if self.operator.nbytes > _WIDE_BYTES else _ONE_BLOCK
        snug = [s for s in blocks if s.threads >= min(count, 256) and s.threads * s.items >= count]
        one_block = snug + [s for s in reversed(blocks) if s not in snug]
        return one_block + tiled if count <= ONE_BLOCK_DEFAULT else tiled + one_block

    def add_stages(self, stages: Stages, schedule: Schedule) -> None:
        stages.results(self.results)
        count, exclusive = stages.sizes["count"], stages.sizes["exclusive"]
        stages.build.bound(exclusive, 1)
        load, store = stages.bind(self.load, self.space), stages.bind(self.store, self.space)
        add_flat_scan(stages, schedule, self.operator, load, store, count, exclusive)

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        stages.results(self.results)
        count, exclusive = stages.sizes["count"], stages.sizes["exclusive"]
        load, store = stages.bind(self.load, self.space), stages.bind(self.store, self.space)
        add_scan(
            stages,
            schedule,
            self.operator,
            load,
            store,
            rows=count,
            lines=(1, count),
            exclusive=exclusive,
        )

    def numpy_function(self, sizes: Sizes) -> Callable[..., list[NDArray[np.generic]]]:
        return short_scan(self, self.operator, sizes, sizes["count"]) or super().numpy_function(
            sizes
        )

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[np.generic]]:
        return scan_lines(self, self.operator, sizes, operands, sizes["count"], reverse=False)


def add_flat_scan(
    stages: Stages,
    schedule: Schedule,
    operator: Monoid,
    load: Binding,
    store: Binding,
    count: Derivation,
    exclusive: Derivation,
) -> None:
    stages.build.bound(count, ONE_BLOCK_LIMIT if schedule.algorithm == "one_block" else MAX_LENGTH)
    add = partial(_add, stages, schedule, operator, count=count, exclusive=exclusive)
    tiles = ceil_div(count, tile_of(schedule))
    if schedule.algorithm == "one_block":
        add("scan_block", load, store, {})
    elif schedule.algorithm == "look_back":
        status = look_back.tile_status(stages, look_back.tree_slots(operator, tiles))
        add("look_back", load, store, {"tile_status": status})
    elif schedule.algorithm == "decoupled_fallback":
        # A ticket, then three accumulators for each tile, which take a word for each 16 bits.
        status = stages.scratch(tiles * (3 * operator.nbytes // 2) + 1, zeroed=True)
        add("decoupled_fallback", load, store, {"tile_status": status.updated()})
    else:
        aggregates, prefixes = (stages.accumulators(operator, tiles) for _ in range(2))
        if schedule.algorithm == "scan_then_add":
            # The caller's store may round or scatter, so the prefixes within tiles go to scratch
            # until each tile's own prefix is added.
            local = stages.accumulators(operator, count)
            written = {"aggregates": aggregates.written()}
            add("scan_each_tile", load, store_to(local, operator, count), written)
            load, last = load_from(local, operator, count), "add_prefixes"
        else:
            add("reduce_tiles", load, None, {"aggregates": aggregates.written()})
            last = "scan_from_prefixes"
        of_tiles = load_from(aggregates, operator, tiles), store_to(prefixes, operator, tiles)
        block = _fitted(_OF_AGGREGATES, operator.nbytes)
        _add(stages, block, operator, "scan_block", *of_tiles, {}, count=tiles, exclusive=0)
        add(last, load, store, {"prefixes": prefixes, "aggregates": aggregates})


@lru_cache(64)
def _tiled_schedules(gpu: Gpu, nbytes: int) -> list[Schedule]:
    tiled = [_fitted(schedule, nbytes) for schedule in _THREE_STAGES]
    # A thread keeps its items in registers during look-back. More than 64 bytes of them would lower
    # occupancy.
    fallback = [replace(schedule, items=max(16 // bucket(nbytes), 1) * 4) for schedule in _FALLBACK]
    if gpu.format is ArtifactFormat.CUDA_PTX:
        shapes = [Schedule("look_back", t, _items_in(n, nbytes)) for t, n in _LOOK_BACK]
        return look_back.with_variants(shapes, gpu, nbytes) + tiled
    return _SERIAL + tiled[:-1] + fallback + tiled[-1:] if gpu.software else fallback + tiled


def _items_in(words: int, nbytes: int) -> int:
    """How many accumulators fit in `words`: a multiple of four if possible, for full vectors."""
    items = words * 4 // nbytes
    return items // 4 * 4 or items or 1


def _fitted(schedule: Schedule, nbytes: int) -> Schedule:
    """The schedule, cut to four items for a wide accumulator, to fit any device's shared memory."""
    return replace(schedule, items=4) if nbytes > _WIDE_BYTES else schedule


def _add(
    stages: Stages,
    schedule: Schedule,
    operator: Monoid,
    entry: str,
    load: Binding,
    store: Binding | None,
    buffers: dict[str, Argument],
    *,
    count: Derivation,
    exclusive: Derivation,
) -> None:
    threads, items, nbytes = schedule.threads, schedule.items, operator.nbytes
    constants, patch, arithmetic = {"ITEMS": items}, QUAD, []
    shared_bytes = group_scan_bytes(stages, threads, items // 4, nbytes)
    if stages.is_cuda:
        patch = cuda_vector(items, load.accessed + (store.accessed if store else []))
        constants["VECTOR_ITEMS"] = patch.lanes
    if entry == "look_back":
        constants |= look_back.constants(operator, schedule)
        shared_bytes += look_back.shared_bytes(operator)
    if entry == "decoupled_fallback":
        arithmetic = word_routines(operator)
        constants["ACC_WORDS"] = operator.words
        shared_bytes += 35 * nbytes  # fallback.glsl's window of 32 aggregates, a carry and a word.
    # CUDA's buffers have no padding, so its kernels also need scalar loads and stores.
    shapes = [patch, None] if stages.is_cuda else [patch]
    functions = [load.as_load(shape) for shape in shapes]
    functions += [store.as_store(operator.fields, shape) for shape in shapes if store]
    stages.add(
        f"scan/tiles{'_serial' if is_serial(schedule) else ''}.{entry}",
        buffers,
        {"count": count, "exclusive": exclusive},
        groups=minimum(count, 1) if entry == "scan_block" else ceil_div(count, threads * items),
        threads=threads,
        constants=constants,
        shared_bytes=0 if is_serial(schedule) else shared_bytes,
        operator=operator,
        arithmetic=arithmetic,
        functions=functions,
    )
