"""Run every operation and schedule against NumPy. Paste the output into a bug report."""

import argparse
import platform
from collections import Counter

import numpy as np

import accy
from accy.arguments.placement import named_device
from accy.cli import devices, options
from accy.cli.cases import Case, cases_for
from accy.cli.progress import with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="default: every device")
    options.add_json(parser)


def run(given: argparse.Namespace) -> int:
    chosen = [named_device(given.device)] if given.device else accy.devices()
    cases = [case for device in chosen for case in cases_for(device)]
    faults = {
        case: _fault_of(case, seed)
        for seed, case in enumerate(with_progress(cases, lambda c: f"{c.device} {c.example.name}"))
    }
    failures = [f"{case}: {fault}" for case, fault in faults.items() if fault]
    software = (
        f"accy {accy.__version__}, NumPy {np.__version__}, Python {platform.python_version()}, "
        f"{platform.system()} {platform.machine()}"
    )
    if given.json:
        options.print_json(
            {
                "software": software,
                "devices": [*map(devices.as_json, chosen)],
                "passed": len(cases) - len(failures),
                "failures": failures,
            }
        )
        return bool(failures)
    print(software)
    passed = Counter((case.device, case.example.name) for case in cases if not faults[case])
    tried = Counter((case.device, case.example.name) for case in cases)
    for device in chosen:
        print(devices.describe(device))
        for name in sorted({case.example.name for case in cases}):
            print(f"{'':<10}{name}: {passed[device, name]} of {tried[device, name]} right")
    for failure in failures:
        print(f"WRONG {failure}")
    if not given.device and len(chosen) == 1:
        print("No GPU was checked; to see why, run: accy devices")
    print(f"{len(failures)} of {len(cases)} checks failed." if failures else "All checks passed.")
    return bool(failures)


def _fault_of(case: Case, seed: int) -> str | None:
    try:
        return case.fault(seed)
    except (accy.AccyError, RuntimeError) as error:  # A driver's refusal belongs in the report.
        return f"{type(error).__name__}: {error}"
