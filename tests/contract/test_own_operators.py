"""`scan`, `segment_scan` and `segment_reduce`, with operators that do not commute."""

from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import pytest

import accy
from accy.runtime.reference import H100
from tests.contract.checks import assert_resident, assert_same, fields_of, some
from tests.support import every_schedule, offsets_of, sample

pytestmark = pytest.mark.on_both_gpus


class Case(NamedTuple):
    combine: Callable
    identity: object
    make: Callable  # From a shape, a tuple of fields.

    @property
    def operator(self):
        return accy.Operator(self.combine, self.identity)

    def pack(self, fields):
        return tuple(fields) if isinstance(self.identity, tuple) else fields[0]

    def data(self, shape):
        return self.pack(self.make(shape))

    def each(self, function, *values):
        return self.pack([*map(function, *map(fields_of, values))])


def affine(left, right):
    return left[0] * right[0], left[1] * right[0] + right[1]


def packed_affine(left, right):
    """The same in one field, of two halves. Any two rows out of order change its result."""
    a, b = affine((left >> 16, left & 0xFFFF), (right >> 16, right & 0xFFFF))
    return a << 16 | b & 0xFFFF


def matrix_product(m, n):
    return tuple(m[2 * i] * n[j] + m[2 * i + 1] * n[2 + j] for i in range(2) for j in range(2))


def latest(left, right):
    return np.where(right != 0, right, left)


def last_flagged(left, right):
    return tuple(
        np.where(right[0], later, earlier) for earlier, later in zip(left, right, strict=True)
    )


def rare(shape, one_in):
    return np.random.default_rng(7).random(shape) < 1 / one_in


def affine_maps(a, b):
    """Odd factors never multiply to 0, so no row is ever forgotten."""
    return Case(affine, (1, 0), lambda shape: (sample(shape, a) | 1, sample(shape, b, 1)))


def matrices(shape):
    a, b, c, d = (sample(shape, "int32", seed) for seed in range(4))
    return a | 1, b & ~1, c, d | 1  # The determinant is odd.


def flagged_records(shape):
    flags = rare(shape, 300)
    return flags, *(sample(shape, dtype) * flags for dtype in ("float64", "int16", "uint64"))


def halves(shape):
    """Sums that are exact in float32, and soon too large to be in float16."""
    return np.where(rare(shape, 2000), -1, 1).astype("float16"), np.float16(
        sample(shape, "uint8") % 4
    )


CASES = {
    "packed": Case(packed_affine, 1 << 16, lambda shape: (sample(shape, "uint32") | 1 << 16,)),
    "latest": Case(latest, 0, lambda shape: (sample(shape, "float32") * rare(shape, 300),)),
    "affine": affine_maps("int64", "int64"),
    "matrix": Case(matrix_product, (1, 0, 0, 1), matrices),
    "mixed": Case(last_flagged, (False, 0, 0, 0), flagged_records),
    "narrow": affine_maps("int16", "uint8"),
    "float16": Case(affine, (1, 0), halves),
}
PACKED, AFFINE = CASES["packed"], CASES["affine"]


def rows_of(case, x, rows):
    return case.each(lambda field: field[rows], x)


def scan_in_place(case, x):
    """Each odd row takes in the row before it. Those are scanned, and then passed to the rest."""

    def take_in(earlier, later):
        combined = case.combine(rows_of(case, x, earlier), rows_of(case, x, later))
        for field, new in zip(fields_of(x), fields_of(combined), strict=True):
            field[later] = new

    if len(fields_of(x)[0]) > 1:
        take_in(np.s_[:-1:2], np.s_[1::2])
        scan_in_place(case, rows_of(case, x, np.s_[1::2]))
        take_in(np.s_[1:-1:2], np.s_[2::2])


def prefixes(case, x, exclusive=False, reverse=False, initial=None):
    """Along axis 0, with the identity or `initial` first."""
    step, kept = -1 if reverse else 1, np.s_[:-1] if exclusive else np.s_[1:]

    def extended(field, first):
        dtype = np.float32 if field.dtype == np.float16 else field.dtype
        carried = np.empty((len(field) + 1, *field.shape[1:]), dtype)
        carried[0], carried[1:] = first, field[::step]
        return carried

    values = case.each(extended, x, case.identity if initial is None else initial)
    scan_in_place(case, values)
    return case.each(lambda field, like: field[kept][::step].astype(like.dtype), values, x)


def along(case, x, axis, **options):
    lines = prefixes(case, case.each(lambda field: np.moveaxis(field, axis, 0), x), **options)
    return case.each(lambda field: np.moveaxis(field, 0, axis), lines)


def slices(offsets, rows):
    return [slice(*ends) for ends in pairwise(np.clip(offsets, 0, rows))]


def scanned(case, x, groups, **flags):
    """`groups` has the rows of each segment."""
    result = case.each(np.zeros_like, x)
    for rows in groups:
        part = fields_of(prefixes(case, rows_of(case, x, rows), **flags))
        for field, values in zip(fields_of(result), part, strict=True):
            field[rows] = values
    return result


def reduced(case, x, groups):
    def start(field, identity):
        return np.full((len(groups), *field.shape[1:]), identity, field.dtype)

    result = case.each(start, x, case.identity)
    for segment, rows in enumerate(groups):
        part = fields_of(prefixes(case, rows_of(case, x, rows)))
        for field, values in zip(fields_of(result), part, strict=True):
            if len(values):
                field[segment] = values[-1]
    return result


@pytest.mark.parametrize("name", ["packed", "latest", "affine", "matrix", "mixed"])
def test_the_oracle_agrees_with_a_plain_loop(name):
    case = CASES[name]
    x = case.data((1000, 1))
    looped = [*accumulate((rows_of(case, x, row) for row in range(1000)), case.combine)]
    assert_same(prefixes(case, x), case.each(lambda *rows: np.stack(rows), *looped))


LONG = pytest.mark.full("cpu", "vulkan", "emulator")


@pytest.fixture
def case(request):
    return CASES[getattr(request, "param", "packed")]


def with_every_operator(*quick):
    """The quick form takes the cheapest operator and these."""
    cases = [pytest.param(n, marks=() if n in ("packed", *quick) else LONG) for n in CASES]
    return pytest.mark.parametrize("case", cases, indirect=True)


@pytest.fixture
def check(request, device, case, full):
    """Runs a call under every schedule. The quick form does so only for the cheapest operator."""

    def check(expected, operation, x, *args, **options):
        args = case.operator, case.each(lambda field: accy.asarray(field, device), x), *args
        schedules = every_schedule(operation, *args, **options)
        if not (full or case is PACKED or request.node.get_closest_marker("gpu")):
            schedules = schedules[:1]
        for schedule in schedules:
            result = operation(*args, **options, schedule=schedule)
            assert_same(result, expected, schedule)
            assert_resident(result, device)

    return check


ZIPF = np.random.default_rng(0).zipf(1.7, 100).clip(max=3000) - 1
LENGTHS = [0, *ZIPF, 4096, 0, 0, 4097, 1, 9001, *ZIPF[:20], 0]


@with_every_operator("matrix")
@pytest.mark.parametrize(
    "length", [pytest.param(1001, marks=pytest.mark.full("emulator")), 140_001]
)
def test_a_flat_scan(case, check, length):
    x = case.data(length)
    check(prefixes(case, x), accy.scan, x)
    x = case.data(min(length, 9001))
    check(prefixes(case, x, exclusive=True), accy.scan, x, exclusive=True)


def test_lengths_around_a_tile(gpu, case):
    x = case.data(140_000)
    expected = prefixes(case, x)
    for schedule in accy.schedules(accy.scan, case.operator, x, device=gpu):
        tile = schedule.threads * schedule.items
        for length in (tile - 1, tile, tile + 1):
            result = accy.scan(case.operator, x[:length], device=gpu, schedule=schedule)
            assert_same(result, expected[:length], schedule)


@with_every_operator("float16")
@pytest.mark.parametrize(
    ("shape", "axis", "reverse"),
    [
        ((2, 7001, 5), 1, True),
        ((3, 11, 5), 1, True),  # Short lines have schedules of their own.
        pytest.param((70_001,), 0, True, marks=LONG),
        pytest.param((2, 3001, 16), 1, False, marks=LONG),
        pytest.param((7, 10_001), -1, False, marks=LONG),
    ],
)
def test_a_scan_along_an_axis(case, check, shape, axis, reverse):
    x = case.data(shape)
    for flags in ({"reverse": reverse}, {"reverse": reverse, "exclusive": True}):
        check(along(case, x, axis, **flags), accy.scan, x, axis, **flags)


@with_every_operator("mixed")
@pytest.mark.parametrize(
    ("lengths", "features", "reverse"),
    [
        ([*LENGTHS, 50_000], (), False),
        ([4, 0, 9], (), False),
        pytest.param([*LENGTHS, 50_000], (), True, marks=LONG),
        pytest.param(LENGTHS, (5,), True, marks=LONG),
        pytest.param(LENGTHS, (16,), False, marks=LONG),
    ],
)
def test_a_segment_scan(case, check, lengths, features, reverse):
    offsets = offsets_of(lengths)
    x = case.data((offsets[-1], *features))
    for flags in ({"reverse": reverse}, {"reverse": reverse, "exclusive": True}):
        expected = scanned(case, x, slices(offsets, offsets[-1]), **flags)
        check(expected, accy.segment_scan, x, offsets, **flags)


@with_every_operator("affine")
@pytest.mark.parametrize("features", [(), (5,), pytest.param((16,), marks=LONG)])
def test_a_segment_reduction(case, check, features):
    offsets = offsets_of([*LENGTHS, 0 if features else 50_000])
    x = case.data((offsets[-1], *features))
    check(reduced(case, x, slices(offsets, offsets[-1])), accy.segment_reduce, x, offsets)


@pytest.mark.parametrize("features", [(), pytest.param((5,), marks=LONG)])
@pytest.mark.full("emulator")
def test_a_segment_of_over_a_million_rows(case, check, features):
    """It holds a whole run of runs of rows, which is the last level of a long reduction."""
    offsets = offsets_of([2**20 - 1100, 2**20 + 2500, 0, 7])
    x = case.data((offsets[-1], *features))
    check(reduced(case, x, slices(offsets, offsets[-1])), accy.segment_reduce, x, offsets)


@pytest.mark.parametrize("features", [(), pytest.param((5,), marks=pytest.mark.full)])
def test_clipped_offsets_may_decrease(case, check, features):
    x = case.data((9000, *features))
    offsets = np.array([700, 701, 701, 8000, -5, 9001, 3, 40, 20, 2**40, 17, 1100])
    check(reduced(case, x, slices(offsets, 9000)), accy.segment_reduce, x, offsets, mode="clip")


@pytest.mark.parametrize("is_sorted", [True, False])
@pytest.mark.parametrize("features", [(), pytest.param((5,), marks=pytest.mark.full)])
def test_rows_keep_their_order_under_ids(case, check, features, is_sorted):
    ids = np.repeat(np.arange(5), [1, 0, 4200, 300, 40])
    ids = ids if is_sorted else np.random.default_rng(0).permutation(ids)
    x = case.data((len(ids), *features))
    expected = reduced(case, x, [ids == segment for segment in range(5)])
    check(expected, accy.segment_reduce, x, segment_ids=ids, num_segments=5)


def test_rows_in_no_segment(device):
    x, ids = PACKED.data(50), np.arange(50) * 7 % 6 - 1
    options = {"segment_ids": accy.asarray(ids, device), "num_segments": 4, "mode": "drop"}
    result = accy.segment_reduce(PACKED.operator, x, **options, device=device)
    assert_same(result, reduced(PACKED, x, [ids == k for k in range(4)]))
    result = accy.segment_scan(PACKED.operator, x, [5, 9, 30], mode="clip", device=device)
    assert_same(result, scanned(PACKED, x, slices([5, 9, 30], 50)))


def test_the_examples_of_the_manual(device):
    result = accy.scan(CASES["latest"].operator, np.float32([0, 5, 0, 0, 7, 0]), device=device)
    assert result.tolist() == [0, 5, 5, 5, 7, 7]
    a, b = 0.5 + sample((3000, 4), "float32") / 2, sample((3000, 4), "float32", 1)
    looped = [
        *accumulate(zip(a, b, strict=True), lambda h, t: t[0] * h + t[1], initial=np.zeros(4))
    ]
    _, h = accy.scan(AFFINE.operator, (a, b), axis=0, device=device)
    np.testing.assert_allclose(h, looped[1:], atol=1e-5)


@pytest.mark.parametrize("length", [5, 2**14])
def test_an_identity_is_only_the_result_for_no_elements(device, length):
    x = -1 - np.arange(length, dtype="float32") % 3
    greatest, offsets = accy.Operator(np.maximum, identity=0), [0, 2, 2, length]
    on, peaks = {"device": device}, np.maximum.accumulate(x)
    assert_same(accy.scan(greatest, x, **on), peaks)
    assert_same(accy.scan(greatest, x, exclusive=True, **on), np.insert(peaks[:-1], 0, 0))
    assert_same(accy.segment_reduce(greatest, x, offsets, **on), np.float32([-1, 0, -1]))
    ids = np.repeat([0, 2], [2, length - 2])[::-1]
    assert_same(accy.segment_reduce(greatest, x, segment_ids=ids, **on)[1:], np.float32([0, -1]))
    assert accy.segment_scan(greatest, x, offsets, **on)[:4].tolist() == [-1, -1, -3, -1]

    a, b = np.ones((2, length), "float32")
    a[0] = np.inf  # The identity's 0 would make a NaN of it.
    assert_same(accy.scan(AFFINE.operator, (a, b), **on), (np.cumprod(a), np.cumsum(b)))


def test_the_axis_is_the_last_unless_it_is_none(device):
    x = PACKED.data((3, 5))
    assert_same(accy.scan(PACKED.operator, x, device=device), along(PACKED, x, 1))
    assert_same(accy.scan(PACKED.operator, x, None, device=device), prefixes(PACKED, x.ravel()))


@pytest.mark.parametrize("shape", [(0,), (1,), (0, 3), (3, 0), (1, 3)])
def test_empty_and_tiny_arrays(device, shape):
    x, operator, offsets = PACKED.data(shape), PACKED.operator, [0, 0, shape[0]]
    assert_same(accy.scan(operator, x, 0, device=device), x)
    assert_same(accy.segment_scan(operator, x, offsets, device=device), x)
    result = accy.segment_reduce(operator, x, offsets, device=device)
    assert_same(result, reduced(PACKED, x, slices(offsets, shape[0])))


def test_a_commutative_operator_and_a_tuple_of_one(device):
    xor = accy.Operator(lambda a, b: (a[0] ^ b[0],), (0,), commutative=True)
    x = sample(20_000, "uint8")
    assert_same(accy.scan(xor, (x,), device=device), (np.bitwise_xor.accumulate(x),))
    result = accy.segment_reduce(xor, (x,), [0, 5, 20_000], device=device)
    assert_same(result, (np.bitwise_xor.reduceat(x, [0, 5]),))


def test_a_combine_that_gives_a_constant_field():
    first = Case(lambda a, b: (np.where(a[0], a[0], b[0]), 0 * a[1]), (0, 0), None)
    constant = accy.Operator(lambda a, b: (np.where(a[0], a[0], b[0]), 0), (0, 0))
    x = sample(200_000, "int32") * rare(200_000, 90_000), np.zeros(200_000, "int32")
    assert_same(accy.scan(constant, x), prefixes(first, x))


@pytest.mark.parametrize(
    ("shape", "axis", "starts"),
    [
        ((9000,), 0, None),
        ((3, 40, 5), 1, ((5,), (3, 5))),
        pytest.param((9000,), 0, ((), ()), marks=pytest.mark.full),
        pytest.param((3, 40, 5), 1, None, marks=pytest.mark.full),
        pytest.param((3, 4000, 5), 1, ((3, 5), (3, 1)), marks=pytest.mark.full),
        pytest.param((3, 1, 5), 1, ((3, 5), ()), marks=pytest.mark.full),
        pytest.param((1, 40), 1, ((1,), (1,)), marks=pytest.mark.full),
    ],
)
def test_initial_goes_before_the_first_element(device, shape, axis, starts):
    x = AFFINE.data(shape)
    initial = (
        (3, -(2**62)) if starts is None else tuple(sample(each, "int64", 5) for each in starts)
    )
    resident = initial if starts is None else tuple(accy.asarray(e, device) for e in initial)
    for flags in ({}, {"exclusive": True}, {"reverse": len(shape) == 3}):
        expected = along(AFFINE, x, axis, initial=initial, **flags)
        result = accy.scan(AFFINE.operator, x, axis, initial=initial, **flags, device=device)
        assert_same(result, expected, flags)
        placed = tuple(accy.asarray(field, device) for field in x)
        assert_same(accy.scan(AFFINE.operator, placed, axis, initial=resident, **flags), expected)


def test_initial_takes_the_dtype_of_x(device):
    operator, x = CASES["latest"].operator, np.zeros((2, 2), "float32")
    for initial in (0.1, 7, np.float64(0.1), [0.1, 2], np.int8([1, 2])):
        expected = np.broadcast_to(np.float32(initial), (2, 2))
        assert_same(accy.scan(operator, x, 0, initial=initial, device=device), expected)


@pytest.mark.parametrize("operation", some([accy.segment_reduce], [accy.scan, accy.segment_scan]))
def test_tuning_is_keyed_by_the_expression(gpu, records, operation):
    x = PACKED.data(5000)
    args = (x,) if operation is accy.scan else (x, [0, 100, 5000])
    record = accy.tune(operation, PACKED.operator, *args, device=gpu)
    assert record.schedule in accy.schedules(operation, PACKED.operator, *args, device=gpu)
    alike = accy.Operator(lambda a, b: packed_affine(a, b), PACKED.identity)
    plan = accy.explain(operation, alike, *args, device=gpu)
    assert (plan.tuned, plan.schedule) == (True, record.schedule)
    swapped = accy.Operator(lambda a, b: packed_affine(b, a), PACKED.identity)
    for other in (swapped, accy.Operator(packed_affine, PACKED.identity, commutative=True)):
        assert not accy.explain(operation, other, *args, device=gpu).tuned


X = np.ones((2, 3), "int8")
ADD = accy.Operator(np.add, 0)


@pytest.mark.parametrize(
    ("operator", "x", "options", "error", "message"),
    [
        (np.subtract, X, {}, TypeError, r"accy.Operator\(combine, identity\)"),
        (AFFINE.operator, X, {}, TypeError, "x must be a tuple of 2"),
        (AFFINE.operator, (X, X, X), {}, TypeError, "x must be a tuple of 2"),
        (AFFINE.operator, (X, X.T), {}, ValueError, r"do not broadcast.*\(3, 2\)"),
        (ADD, (X, X), {}, TypeError, "x is a tuple.*identity"),
        (ADD, X.astype(str), {}, TypeError, "x must hold numbers"),
        (accy.Operator(lambda a, b: a[0], (0, 0)), (X, X), {}, TypeError, "return a tuple of 2"),
        (accy.Operator(lambda a, b: (a, b), 0), X, {}, TypeError, "return one value"),
        (accy.Operator(np.logaddexp, 0), X, {}, TypeError, "gives float16.*int8.*astype"),
        (accy.Operator(np.maximum, -np.inf), X, {}, ValueError, "identity is -inf.*int8"),
        (accy.Operator(np.minimum, 255), X, {}, ValueError, "identity is 255.*int8"),
        (ADD, X, {"initial": 0.5}, ValueError, "initial is 0.5.*int8"),
        (ADD, X, {"initial": 128}, ValueError, "initial is 128.*int8"),
        (ADD, X, {"initial": [0.5, 1]}, TypeError, "initial is float64.*astype"),
        (ADD, X, {"initial": X[0]}, ValueError, r"initial.*\(3,\).*\(2,\)"),
        (ADD, X, {"initial": X[:, :1]}, ValueError, r"initial.*\(2, 1\).*\(2,\)"),
        (AFFINE.operator, (X, X), {"initial": 0}, TypeError, "initial must be a tuple of 2"),
        (ADD, X, {"axis": 2}, np.exceptions.AxisError, "axis 2"),
    ],
)
def test_bad_arguments(operator, x, options, error, message):
    with pytest.raises(error, match=f"^accy.scan: .*{message}"):
        accy.scan(operator, x, **options)


@pytest.mark.parametrize(
    "identity", [(), (0,) * 17, None, "0", np.zeros(2), ((0, 0), 0), np.str_("0")]
)
def test_a_bad_identity(identity):
    with pytest.raises(TypeError, match=r"^accy.Operator: identity must be a number"):
        accy.Operator(np.add, identity)


def test_fields_in_different_places(gpu):
    with pytest.raises(ValueError, match=r"^accy.scan: x\[1\] is on cpu.*accy.asarray"):
        accy.scan(AFFINE.operator, (accy.asarray(X, gpu), X))


def _maxima(fields, shape):
    operator = accy.Operator(lambda a, b: tuple(map(np.maximum, a, b)), (0,) * fields)
    return operator, tuple(np.abs(sample(shape, "float64", seed)) for seed in range(fields))


@pytest.mark.on_both_gpus
@pytest.mark.parametrize("shape", [(1500,), pytest.param((300, 3), marks=pytest.mark.full)])
def test_a_wide_accumulator_in_a_gpus_tiles(gpu, shape):
    (operator, x), offsets = _maxima(12, shape), [0, 7, shape[0]]
    given = operator, x, offsets
    tiled = [s for s in accy.schedules(accy.segment_scan, *given, device=gpu) if s.items == 1]
    expected = tuple(np.concatenate([*map(np.maximum.accumulate, np.split(e, [7]))]) for e in x)
    assert_same(accy.segment_scan(*given, device=gpu, schedule=tiled[0]), expected)


@pytest.mark.parametrize("shape", [(100,), (100_000,), (5000, 3)])
def test_an_h100_has_a_plan_for_the_widest_accumulator(shape):
    operator, x = _maxima(16, shape)
    assert accy.explain(accy.scan, operator, x, 0, device=H100).stages
    for operation in (accy.segment_scan, accy.segment_reduce):
        assert accy.explain(operation, operator, x, [0, shape[0]], device=H100).stages
