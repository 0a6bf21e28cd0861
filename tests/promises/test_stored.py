"""What a release has stored opens in every later one. The files beside this are never remade."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import accy
from accy import pipelines
from tests.oracle import assert_reduction
from tests.support import assert_cumsum, sample

HERE = Path(__file__).parent

X, MATRIX = np.ones(5000, "float32"), np.ones((500, 10), "int32")
OFFSETS = np.arange(0, 501, 5)
CALLS = [
    (accy.cumsum, X),
    (accy.cummax, MATRIX, 0),
    (accy.segment_sum, X, OFFSETS * 10),
    (accy.segment_mean, MATRIX, OFFSETS),
    (accy.segment_cumsum, MATRIX, OFFSETS),
    (accy.transpose, MATRIX),
    (accy.sort, X),
    (accy.argsort, X),
    (accy.compress, X > 0, X),
    (accy.flatnonzero, X > 0),
]


@pytest.mark.usefixtures("emulator")
def test_tuning_records_of_version_1_are_used(records, tmp_path):
    """Each holds its call's last candidate, on the emulator."""
    shutil.unpack_archive(HERE / "records_1.zip", tmp_path)
    plans = [accy.explain(*call, device="cuda") for call in CALLS]
    assert [plan.tuned for plan in plans] == [True] * len(CALLS)
    stored = [str(record.schedule) for record in records.stored()]
    assert sorted(stored) == sorted(str(plan.schedule) for plan in plans)


DOUBLES, IDS = MATRIX.astype("float64"), np.arange(5000, dtype="int32") % 4096
CALLS_OF_0_2 = [
    (accy.segment_sum, MATRIX, OFFSETS, {"indices": np.arange(500), "weights": X[:500]}),
    (accy.segment_max, X, {"segment_ids": IDS, "num_segments": 4096}),
    (accy.segment_softmax, X, OFFSETS * 10, {}),
    (accy.segment_sort, X, OFFSETS * 10, {}),
    (accy.top_k, MATRIX, 2, {}),
    # Their keys have changed.
    (accy.cumsum, X, {"dtype": "float16"}),
    (accy.where, X > 0, X, X, {}),
    (accy.full, 5000, 3, {}),
    # Their accumulators have grown, so the schedule that won no longer fits.
    (accy.linear_scan, DOUBLES, DOUBLES, {"axis": 0}),
    (accy.segment_scan, accy.Operator(lambda p, q: p + q + p * q, 0), X, OFFSETS * 10, {}),
    # Its key is a digest of its arithmetic.
    (accy.fuse(lambda x: np.exp(x) * 2 + 1), X, {}),
]


@pytest.mark.usefixtures("emulator")
def test_tuning_records_of_release_0_2_are_used(records, tmp_path):
    shutil.unpack_archive(HERE / "records_1_of_0.2.zip", tmp_path)
    plans = [accy.explain(*call, **options, device="cuda") for *call, options in CALLS_OF_0_2]
    assert [plan.tuned for plan in plans] == [True] * len(plans)
    stored = [record.schedule.algorithm for record in records.stored()]
    assert sorted(stored) == sorted(plan.schedule.algorithm for plan in plans)


def test_exports_of_release_0_2_run(vulkan, tmp_path):
    shutil.unpack_archive(HERE / "exports_1_of_0.2.zip", tmp_path)
    x, ids = sample(70_001, "float32"), np.arange(70_001, dtype="int32") % 7

    def run(name, *operands, scalars):
        return pipelines.load(tmp_path / name).run(*operands, scalars=scalars, device=vulkan)

    assert np.array_equal(run("argsort", x, scalars=[x.size]), np.argsort(x, kind="stable"))
    greatest = run("segment_max", x, ids, scalars=[x.size, 7])
    assert greatest.tolist() == [x[ids == each].max() for each in range(7)]


@pytest.fixture
def exports(tmp_path):
    shutil.unpack_archive(HERE / "exports_1.zip", tmp_path)
    return {folder.name: pipelines.load(folder) for folder in tmp_path.iterdir()}


@pytest.mark.parametrize(("name", "export"), [("vulkan", "cumsum_spirv"), ("cuda", "cumsum_ptx")])
def test_a_scan_exported_in_version_1_runs(exports, name, export, request):
    x, device = sample(70_001, "float32"), request.getfixturevalue(name)
    if name == "cuda" and int(device.driver) < 13050:
        pytest.skip("the pinned PTX is version 9.5, which a driver loads only from CUDA 13.5 on")
    assert_cumsum(exports[export].run(x, scalars=[x.size, 1], device=device), x, exclusive=True)


def test_many_stages_exported_in_version_1_run(exports, vulkan):
    x, offsets = sample(70_001, "float32"), np.int32([-4, 3, 3, 80_000, 2, 6])
    result = exports["segment_mean_spirv"].run(x, offsets, scalars=[x.size, 5], device=vulkan)
    assert_reduction(result, "mean", x, offsets)
    assert len(exports) == 4  # Metal's has been validated too.
