"""List the devices with their limits and fingerprints, and say why any back end is missing."""

import argparse
from dataclasses import asdict

import accy
from accy.cli import options
from accy.cpu.probe import processor
from accy.model.device import Device, Gpu
from accy.runtime.devices import GPU_KINDS, cpu_backend, survey
from accy.tuning.key import fingerprint


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_json(parser)


def run(given: argparse.Namespace) -> int:
    missing = {kind: survey(kind)[1] for kind in GPU_KINDS if survey(kind)[1]}
    if obstacle := cpu_backend(processor()).obstacle():
        missing["cpu kernels"] = f"the CPU has only NumPy, on one thread, as {obstacle}"
    if given.json:
        options.print_json({"devices": [*map(as_json, accy.devices())], "unavailable": missing})
        return 0
    for device in accy.devices():
        print(describe(device))
    for kind, reason in missing.items():
        print(f"{kind:<9} unavailable: {reason}")
    return 0


def describe(device: Device) -> str:
    lines = [f"{device!s:<10}{device.name}"]
    if isinstance(device, Gpu):
        limits = device.limits
        lines += [
            f"{'software' if device.software else device.family}, vendor {device.vendor_id:#06x}, "
            f"device {device.device_id:#06x}, driver {device.driver}, "
            f"fingerprint {fingerprint(device)}",
            f"arrays of up to {limits.buffer_bytes // 2**20:,} MiB; groups of up to "
            f"{limits.threads:,} threads and {limits.shared_bytes // 1024} KiB of shared memory",
        ]
    else:
        cpu = processor()
        lines.append(
            f"{cpu.family}, compiler {cpu.driver}, {cpu.limits.threads} threads, "
            f"fingerprint {fingerprint(cpu)}"
        )
    return f"\n{'':<10}".join(lines)


def as_json(device: Device) -> dict[str, object]:
    fields: dict[str, object] = {"device": str(device), "name": device.name}
    if isinstance(device, Gpu):
        facts = ("family", "software", "vendor_id", "device_id", "driver")
        fields |= {fact: getattr(device, fact) for fact in facts}
        fields |= {"fingerprint": fingerprint(device), "limits": asdict(device.limits)}
    else:
        cpu = processor()
        fields |= {
            "compiler": cpu.driver,
            "threads": cpu.limits.threads,
            "fingerprint": fingerprint(cpu),
        }
    return fields
