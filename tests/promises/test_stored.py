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
