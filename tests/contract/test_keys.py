"""Segments from keys."""

import pickle

import numpy as np
import pytest

import accy
from accy.operations.segments import keys as numbering
from tests.contract.checks import assert_resident, assert_same, some

pytestmark = pytest.mark.quick("compiled")

NAN = np.nan


@pytest.fixture(autouse=True)
def small_hash_tables(monkeypatch):
    monkeypatch.setattr(numbering, "_FIRST_CAPACITY", 16)


def column(dtype, distinct, seed, rows=2000):
    """Keys from the whole range, with its ends, both zeros, and any missing one of the dtype."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    pool = np.frombuffer(random.bytes(distinct * dtype.itemsize), dtype).copy()
    if dtype.kind in "iu":
        pool[:3] = 0, np.iinfo(dtype).min, np.iinfo(dtype).max
    elif dtype.kind != "b":
        pool[:3] = (0, -0.0, NAN) if dtype.kind == "f" else (0, 1, "NaT")
    return random.choice(pool, rows)


def check(groups, columns):
    rows = [*zip(*((each != 0 if each.dtype == bool else each) for each in columns), strict=True)]
    distinct = sorted({row for row in rows if all(key == key for key in row)})
    place = {row: k for k, row in enumerate(distinct)}
    ids = np.int64([place.get(row, -1) for row in rows])
    assert_same(groups.ids, ids)
    assert_same(groups.order, np.argsort(ids.view("uint64"), stable=True))
    assert_same(groups.counts, np.bincount(ids[ids >= 0]))
    keys = groups.keys if len(columns) > 1 else (groups.keys,)
    assert_same(
        keys, tuple(np.array([row[k] for row in distinct], c.dtype) for k, c in enumerate(columns))
    )


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    "dtype", some(["int64", "float32", "M8[s]"], ["uint64", "int8", "bool", "float64", "float16"])
)
@pytest.mark.parametrize("distinct", [100, 1500])
def test_one_key(device, dtype, distinct):
    keys = column(dtype, distinct, 0)
    check(accy.segments(keys=keys, device=device), [keys])


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    "dtypes",
    some(
        ["int8 uint16", "int64 float32"], ["int32 uint32 int32", "uint64 bool m8[D]", "int32 int16"]
    ),
)
def test_several_keys(device, dtypes):
    columns = [column(dtype, 6, seed) for seed, dtype in enumerate(dtypes.split())]
    check(accy.segments(keys=tuple(columns), device=device), columns)


@pytest.mark.parametrize("arranged", ["sorted", "in runs"])
def test_rows_that_are_grouped_already(device, arranged):
    keys = np.repeat([5.0, NAN, -2, 9, 5, 1e9], 800)
    keys = np.sort(keys) if arranged == "sorted" else keys
    check(accy.segments(keys=keys, device=device), [keys])
    check(accy.segments(keys=(keys, keys > 3), device=device), [keys, keys > 3])


def test_a_key_that_only_rows_in_no_segment_have_is_left_out(device):
    groups = accy.segments(
        keys=(np.uint64([2**64 - 1, 3, 2**64 - 2]), [0.5, NAN, 0.5]), device=device
    )
    assert_same(groups.keys, (np.uint64([2**64 - 2, 2**64 - 1]), np.array([0.5, 0.5])))


@pytest.mark.parametrize("keys", [np.float32([]), np.float32([NAN, NAN])])
def test_no_keys(device, keys):
    groups = accy.segments(keys=keys, device=device)
    assert_same((groups.keys, groups.ids), (np.float32([]), np.full(len(keys), -1)))
    assert accy.segment_sum(keys, groups, device=device).shape == (0,)
    assert_same(accy.segment_cumsum(keys, groups, device=device), np.zeros_like(keys))


def test_they_move_and_pickle(device):
    keys = accy.asarray(np.int32([7, -1, 7]), device)
    made = accy.segments(keys=(keys, ["b", "a", "b"]))
    assert_resident((made.keys[0], made.order), device)
    for groups, home in [
        (pickle.loads(pickle.dumps(made)), device),
        (made.to("cpu"), accy.devices()[0]),
        (made.to("cpu").to(device), device),
    ]:
        assert_resident((groups.keys[0], groups.offsets), home)
        assert_same(groups.keys[0], np.int32([-1, 7]))
        assert groups.keys[1].tolist() == ["a", "b"]
        x = accy.asarray(np.int32([1, 2, 4]), home)
        assert_same(accy.segment_cumsum(x, groups), np.int64([1, 2, 5]))


def test_keys_are_a_copy_and_only_keys_give_them():
    groups = accy.segments(keys=(keys := np.array([3, 1])))
    groups.keys[:] = keys[:] = 0
    assert groups.keys.tolist() == [1, 3]
    assert accy.segments([0, 1]).keys is accy.segments(segment_ids=[0]).keys is None


def test_in_a_fused_function(device):
    def describe(x, year):
        groups = accy.segments(keys=(year // 10, x > 1))
        return groups.keys[0] * 10, x - accy.segment_mean(x, groups)[groups.ids]

    given = np.float32([2, 1, 4]), np.int32([1991, 1985, 1999])
    assert_same(
        accy.fuse(describe)(*given, device=device), (np.int32([1980, 1990]), np.float32([-1, 0, 1]))
    )


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"keys": ([1, 2], [1])}, ValueError, r"keys\[1\] has 1 rows"),
        ({"keys": [[1, 2]]}, ValueError, "keys must be 1-D"),
        ({"keys": (1, 2)}, ValueError, r"keys\[0\] must be 1-D"),
        ({"keys": ()}, ValueError, "at least one column"),
        ({"keys": [1j]}, TypeError, "has no order"),
        ({"keys": ["1", 1]}, TypeError, "convert them to one type"),
        ({"keys": [{1}, {2}]}, TypeError, "what is no key"),
        ({"keys": [1], "segment_ids": [0]}, TypeError, "give only keys"),
    ],
)
def test_bad_keys(given, error, message):
    with pytest.raises(error, match=f"^accy.segments: .*{message}"):
        accy.segments(**given)


@pytest.mark.parametrize("rows", [0, 2])
def test_no_times_as_keys(device, rows):
    groups = accy.segments(keys=np.full(rows, "NaT", "M8[s]"), device=device)
    assert_same((groups.keys, groups.ids), (np.array([], "M8[s]"), np.full(rows, -1)))


def test_integers_that_share_no_dtype():
    groups = accy.segments(keys=np.array([2**63 + 1, -1, 2**63], object))
    assert (groups.keys.tolist(), groups.ids.tolist()) == ([-1, 2**63, 2**63 + 1], [2, 0, 1])
