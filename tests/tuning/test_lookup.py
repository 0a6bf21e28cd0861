from dataclasses import replace

import pytest

import accy
from accy.runtime.reference import H100
from accy.tuning.key import bucket, fingerprint
from accy.tuning.record import Record
from tests.gpus import Described, blank
from tests.support import assert_cumsum, run_cleanly, sample

LENGTH = 100_000
CALL = Described(accy.cumsum, blank(LENGTH))


def record_for(gpu, schedule):
    return Record(CALL.tuning_key(gpu), gpu.name, schedule, 1.0, 2.0, 2.0, 9)


def test_a_fingerprint_is_the_same_in_another_process():
    program = (
        "from accy.tuning.key import fingerprint; from accy.runtime.reference import H100;"
        "print(fingerprint(H100))"
    )
    assert run_cleanly("-c", program, PYTHONHASHSEED="1").strip() == fingerprint(H100)


@pytest.mark.parametrize("fact", ["kind", "family", "name", "vendor_id", "device_id", "driver"])
def test_a_fingerprint_tells_devices_apart(fact):
    assert fingerprint(replace(H100, **{fact: "other"})) != fingerprint(H100)


def test_twin_cards_share_a_fingerprint():
    assert fingerprint(replace(H100, index=1)) == fingerprint(H100)


def test_buckets():
    assert [bucket(extent) for extent in (0, 1, 2, 3, 1024, 1025)] == [1, 1, 2, 4, 1024, 2048]


def test_a_call_takes_its_schedule_else_a_record_else_the_default(gpu, records):
    x = sample(LENGTH, "float32")
    default, *_, explicit, winner = accy.schedules(accy.cumsum, x, device=gpu)

    def chosen(array, **options):
        plan = accy.explain(accy.cumsum, array, device=gpu, **options)
        return plan.schedule, plan.tuned

    assert chosen(x) == (default, False)
    records.add(record_for(gpu, winner))
    assert chosen(x) == chosen(x[:70_000]) == (winner, True)
    assert chosen(x, schedule=explicit) == (explicit, False)
    assert chosen(x[:60_000]) == chosen(x.astype("float16")) == (default, False)
    assert accy.schedules(accy.cumsum, x, device=gpu)[0] == default
    assert "(tuned)" in str(accy.explain(accy.cumsum, x, device=gpu))
    assert_cumsum(accy.cumsum(x, device=gpu), x)


def test_another_fingerprint_never_uses_a_record(records):
    records.add(record_for(H100, accy.Schedule("look_back", 256, 16)))
    assert CALL.plan(H100).tuned
    assert not CALL.plan(replace(H100, driver="13010")).tuned


def test_a_winner_that_cannot_run_gives_a_warning_and_the_default(records):
    records.add(record_for(H100, accy.Schedule("look_back", 4096, 16)))
    with pytest.warns(RuntimeWarning, match="cannot run its schedule"):
        plan = CALL.plan(H100)
    assert (plan.schedule, plan.tuned) == (CALL.schedules(H100)[0], False)
    assert not Described(accy.cumsum, blank(99_999)).plan(H100).tuned  # With no second warning.
