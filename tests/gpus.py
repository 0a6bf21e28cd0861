"""Descriptions of devices, to plan for without having them, and every kernel that they get."""

from dataclasses import replace

import numpy as np

import accy
from accy.model.device import Limits
from accy.operations.inspection import dry_run
from accy.primitives.segment.offsets import CheckOffsets
from accy.runtime import planner
from accy.runtime.blank import Blank
from accy.runtime.reference import MODEST_VULKAN_GPU as SMALLEST
from benchmarks.programs import PROGRAMS, Graph, describe

VULKAN_GPU = replace(SMALLEST, limits=Limits(1024, 64 * 1024, (65535,) * 3, 32, 2**32 - 256))
SOFTWARE = replace(VULKAN_GPU, name="A software driver", family="cpu", software=True)

MAIN_TYPES = [
    ("float32", "float32"),
    ("float16", "float16"),
    ("int32", "int64"),
    ("uint32", "uint64"),
]
# Between them, every kind of accumulator and of cast.
ARITHMETICS = [
    ("sum", "float16", "float16"),
    ("sum", "int64", "float64"),
    ("sum", "float32", "uint8"),
    ("prod", "float32", "float32"),
    ("prod", "float64", "float64"),
    ("prod", "bool", "int64"),
    ("min", "int8", "int8"),
    ("max", "bool", "bool"),
    ("max", "float64", "float64"),
]


SCANS = {"sum": accy.cumsum, "prod": accy.cumprod, "min": accy.cummin, "max": accy.cummax}


# An operator of two fields that does not commute: it composes the maps y = a x + b.
AFFINE = accy.Operator(lambda f, g: (f[0] * g[0], g[0] * f[1] + g[1]), identity=(1, 0))
AXPY = accy.fuse(lambda x, y, alpha: alpha * x + y)


def blank(shape, dtype="float32"):
    """An array with no values, which `Described` puts on each device that it plans for."""
    return Blank(shape if isinstance(shape, tuple) else (shape,), np.dtype(dtype), None)


class Described:
    """A call of a public operation on blank arrays, to plan for any device."""

    def __init__(self, operation, *arguments, **options):
        self.operation, self.arguments, self.options = operation, arguments, options

    def __repr__(self):
        shapes = [str(getattr(each, "shape", each)) for each in self.arguments]
        return f"{self.operation.__name__}({', '.join(shapes)})"

    def plan(self, gpu, schedule=None):
        arguments, options = self._on(gpu)
        return accy.explain(self.operation, *arguments, **options, schedule=schedule)

    def schedules(self, gpu):
        arguments, options = self._on(gpu)
        return accy.schedules(self.operation, *arguments, **options)

    def dry_run(self, gpu, schedule=None):
        arguments, options = self._on(gpu)
        return dry_run(self.operation, *arguments, **options, schedule=schedule)

    def tuning_key(self, gpu):
        job = self.dry_run(gpu).main_job()
        return planner.tuning_key(job.primitive, job.sizes, gpu)

    def _on(self, gpu):
        def placed(each):
            if isinstance(each, tuple):
                return tuple(map(placed, each))
            return replace(each, device=gpu) if isinstance(each, Blank) else each

        return placed(self.arguments), {name: placed(v) for name, v in self.options.items()}


def kernels_of(gpu, calls, schedules=None):
    """Of so many of each call's schedules, or of all."""
    plans = [call.plan(gpu, each) for call in calls for each in call.schedules(gpu)[:schedules]]
    return list({stage.target: stage.kernel for plan in plans for stage in plan.stages}.values())


def plan_offsets_check(dtype, rows, segments, gpu):
    """`explain` leaves this check out, as it launches nothing."""
    check = CheckOffsets("check_offsets", dtype)
    return planner.plan(check, {"rows": rows, "segments": segments}, gpu)


def every_kernel(gpu, dtype, result, offsets="int64", schedules=None):
    """The flat sums and transposes."""
    edges = blank(11, offsets)
    calls = [
        Described(accy.cumsum, blank(1000, dtype), dtype=result),
        Described(accy.segment_sum, blank(1000, dtype), edges, dtype=result),
        Described(accy.segment_sum, blank(10**6, dtype), edges, dtype=result, mode="clip"),
        Described(accy.transpose, blank((999, 999), dtype)),
        Described(accy.transpose, blank((999, 5, 3), "complex128")),
        Described(accy.transpose, blank((999, 999, 3), result), (1, 0, 2)),
    ]
    (check,) = plan_offsets_check(offsets, 1000, 10, gpu).stages
    return [*kernels_of(gpu, calls, schedules), check.kernel]


def column_kernels(gpu, operator, dtype, result, schedules=None):
    """The kernels that take axes, with their options, and the flat ones beside them."""
    scan, edges = SCANS[operator], blank(11, "int32")
    typed = {"dtype": result} if operator in ("sum", "prod") else {}
    calls = [
        Described(scan, blank(10**6, dtype), **typed),
        Described(scan, blank((9, 10**5), dtype), 1, reverse=True, **typed),
        Described(scan, blank((9, 10**4, 3), dtype), 1, **typed),
        Described(scan, blank((10**4, 48), dtype), 0, **typed),
        Described(scan, blank((8, 10**5), "float64"), 0, out=blank((8, 10**5), result)),
    ]
    if operator == "sum":
        x, initial = blank((9, 10**4, 3), dtype), {"axis": 1, "include_initial": True}
        calls[2] = Described(accy.cumulative_sum, x, **initial, **typed)
        x = blank((10**5, 2), dtype)
        calls.append(Described(accy.segment_cumsum, x, edges, reverse=True, **typed))
    if operator != "prod":
        operator = "mean" if operator == "sum" and "float" in result else operator
        options = {"mode": "clip", **typed} | ({} if operator == "sum" else {"fill": 0})
        reduce = getattr(accy, f"segment_{operator}")
        calls.append(Described(reduce, blank((10**5, 48), dtype), edges, **options))
    return kernels_of(gpu, calls, schedules)


def fused_calls(rows=10**6):
    """Loads, operators and stores that do more than a plain sum's, by name."""
    flat, wide, edges = blank(rows), blank((rows, 48)), blank(rows // 10 + 1, "int32")
    indices = blank(rows, "int32")
    gathered, by_ids = {"indices": indices, "weights": flat}, {"segment_ids": indices}
    by_ids |= {"num_segments": 30_000, "mode": "drop"}
    return {
        "fuse": Described(AXPY, flat, flat, 2.0),
        "take rows": Described(accy.take, wide, indices, 0),
        "gathered sum": Described(accy.segment_sum, flat, edges, **gathered),
        "gathered rows": Described(accy.segment_sum, wide, edges, **gathered),
        "mean with a fill": Described(accy.segment_mean, flat, edges, fill=-1),
        "through an order": Described(accy.segment_max, flat, **by_ids),
        "in tables": Described(accy.segment_mean, flat, **by_ids | {"num_segments": 300}),
        "lines": Described(accy.sum, wide, 1),
        "affine scan": Described(accy.scan, AFFINE, (flat, flat)),
        "affine columns": Described(accy.scan, AFFINE, (wide, wide), 0),
        "affine segments": Described(accy.segment_reduce, AFFINE, (flat, flat), edges),
    }


def whole_programs():
    """The benchmarked programs at their sizes, and three statistics by ids, by name."""
    graph, calls = Graph(2**6, 2**10), {}
    extents = {graph.nodes: 2**16, graph.edges: 2**20}

    def described(argument):
        if isinstance(argument, accy.Segments):
            return accy.segments(np.arange(0, 2**20 + 1, 16))
        return blank((extents[len(argument)], *argument.shape[1:]), argument.dtype)

    for name, program in PROGRAMS.items():
        arguments = map(described, program.arguments(graph))
        calls[name] = Described(accy.fuse(program.function), *arguments)
    rows = blank(2**20), blank(2**20), blank(2**20, "int32")
    return calls | {"three statistics": Described(accy.fuse(describe), *rows, 1000)}
