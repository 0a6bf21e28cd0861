"""The command finds an operation in its declaration, and needs nothing else."""

import json

import numpy as np
import pytest

import accy
from accy.cli import cases, main
from accy.cli.examples import Example, usual_shape
from accy.lazy.accepting import first_array
from accy.operations import declaration
from accy.operations.declaration import OPERATIONS, operation
from accy.operations.inspection import dry_run


@pytest.fixture
def declare(monkeypatch):
    """Declares an operation that only this test has, and has `accy check` take it alone."""
    declared = {}
    monkeypatch.setattr(cases, "OPERATIONS", declared)

    def declare(answer):
        with monkeypatch.context() as patch:
            patch.setattr(declaration, "OPERATIONS", declared)

            @operation(answer)
            def running_peak(x, *, reverse=False, device=None, schedule=None):
                return accy.cummax(first_array(x, device, schedule), reverse=reverse)

        monkeypatch.setitem(OPERATIONS, "running_peak", declared["running_peak"])

    return declare


def printed(line, capfd, status=0):
    assert main([*line.split(), "--json"]) == status
    return json.loads(capfd.readouterr().out)


def test_explain_tune_and_check_find_a_new_operation(declare, vulkan, records, capfd):
    declare(lambda x: np.maximum.accumulate(x))
    explain = "explain running_peak --shape 1024 --device vulkan"
    assert "columns" in printed(f"{explain} --reverse", capfd)["stages"][0]["target"]
    assert main([*explain.split(), "--descending"]) == 1
    assert not printed(explain, capfd)["tuned"]
    assert len(printed("tune --operation running_peak --largest 1024 --device vulkan", capfd)) == 1
    assert printed(explain, capfd)["tuned"]
    assert main(["check", "--device", "cpu"]) == 0
    assert "running_peak: 8 of 8 right" in capfd.readouterr().out


def test_check_holds_a_new_operation_to_its_answer(declare, capfd):
    declare(lambda x: np.minimum.accumulate(x))
    failures = printed("check --device cpu", capfd, status=1)["failures"]
    assert len(failures) == 8
    assert all("running_peak" in failure for failure in failures)


@pytest.mark.parametrize("name", OPERATIONS)
def test_every_operation_is_explained_and_checked(name, vulkan, capfd, checked):
    assert printed(f"explain {name} --shape 300,200 --device vulkan", capfd)["stages"]
    assert name in checked


@pytest.fixture(scope="module")
def checked():
    return {case.example.name for case in cases.cases_for(accy.devices()[0])}


@pytest.mark.full
@pytest.mark.parametrize("name", OPERATIONS)
def test_every_operation_is_tuned(name, vulkan, records, capfd):
    assert len(printed(f"tune --operation {name} --largest 1024 --device vulkan", capfd)) == 1
    example = Example(OPERATIONS[name], usual_shape(OPERATIONS[name], 10), "float32")
    call = example.bind(example.values(), vulkan)
    assert dry_run(call.func, *call.args, **call.keywords).main_job().plan().tuned
    if name not in ("bincount", "repeat"):  # With no values, explain assumes another result's size.
        shape = ",".join(map(str, example.shape))
        assert printed(f"explain {name} --shape {shape} --device vulkan", capfd)["tuned"]
