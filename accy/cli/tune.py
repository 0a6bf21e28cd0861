"""Find and store the fastest schedules for this machine. Ctrl-C keeps what is finished."""

import argparse
import warnings
from collections.abc import Iterator

import accy
from accy.arguments.placement import named_device
from accy.cli import options
from accy.cli.examples import Example, usual_shape
from accy.cli.progress import with_progress
from accy.model.device import Device, Gpu
from accy.model.plan import table
from accy.operations.declaration import OPERATIONS
from accy.runtime.devices import target_of
from accy.tuning.key import fingerprint
from accy.tuning.record import Record, as_json
from accy.tuning.records import RECORDS, NotStoredWarning

_SMALLEST_POWER = 10
_USUAL = ("cumsum", "segment_sum", "transpose")
_NARROWING = ("operation", "dtype", "largest")

Job = tuple[Device, Example]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="default: every GPU; or if there is none, the CPU")
    parser.add_argument(
        "--operation", choices=sorted(OPERATIONS), help=f"default: {', '.join(_USUAL)}"
    )
    parser.add_argument("--dtype", type=options.dtype, help="default: float32")
    parser.add_argument(
        "--largest",
        type=options.count,
        help="the most elements to tune for; default: 2^26 on a real GPU, and otherwise 2^24",
    )
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--list", action="store_true", help="only list the stored records")
    instead.add_argument("--clear", action="store_true", help="only delete the stored records")
    options.add_json(parser)


def run(given: argparse.Namespace) -> int:
    chosen = named_device(given.device) if given.device else None
    only = fingerprint(target_of(chosen)) if chosen else None
    if (given.clear or given.list) and any(vars(given)[name] is not None for name in _NARROWING):
        raise ValueError("--list and --clear take all of a device's records; give only --device")
    if given.clear:
        cleared = RECORDS.clear(only)
        print(f'{{"cleared": {cleared}}}' if given.json else f"Cleared {cleared} records.")
    elif given.list:
        _print(RECORDS.stored(only), given.json)
    else:
        devices = [chosen] if chosen else accy.devices()[1:] or accy.devices()
        _tune([job for device in devices for job in _jobs(device, given)], given)
    return 0


def _jobs(device: Device, given: argparse.Namespace) -> Iterator[Job]:
    """Every power of two, as a record serves the sizes that round up to its own."""
    largest = (
        (2**26 if isinstance(device, Gpu) and not device.software else 2**24)
        if given.largest is None
        else given.largest
    )
    if largest < 2**_SMALLEST_POWER:
        raise ValueError(f"--largest must be at least {2**_SMALLEST_POWER}")
    dtype = "float32" if given.dtype is None else given.dtype
    for power in range(_SMALLEST_POWER, min(largest.bit_length(), 32)):
        for name in [given.operation] if given.operation else _USUAL:
            yield device, Example(OPERATIONS[name], usual_shape(OPERATIONS[name], power), dtype)


def _tune(jobs: list[Job], given: argparse.Namespace) -> None:
    records, refusal = [], None
    try:
        for device, example in with_progress(jobs, lambda j: f"{j[0]} {j[1].name} {j[1].shape}"):
            try:
                example.dry_run(
                    device
                )  # So that no data is made for a size past the device's limit.
                call = example.bind(example.values(), device)
                with warnings.catch_warnings(action="error", category=NotStoredWarning):
                    records.append(accy.tune(call.func, *call.args, **call.keywords))
            except accy.DeviceLimitExceeded as error:
                refusal = error  # A size that the device refuses needs no record.
            except NotStoredWarning as warning:  # Here it would be tuning for nothing.
                raise OSError(str(warning).removeprefix("accy: ")) from None
    finally:
        if records:
            _print(records, given.json)
    if refusal and not records:
        raise refusal


def _print(records: list[Record], as_script: bool) -> None:
    if as_script:
        options.print_json([as_json(record) | {"gain": record.gain} for record in records])
        return
    rows = [("device", "operation", "dtypes", "up to", "schedule", "ms", "gain")] + [
        (
            record.device,
            record.key.operation,
            record.key.dtype,
            " x ".join(map(str, record.key.buckets)),
            str(record.schedule),
            f"{1000 * record.seconds:.3f}",
            f"{record.gain:.2f}x" if record.gain else "the default is wrong",
        )
        for record in records
    ]
    print(table(rows) if records else "There are no tuning records.")
