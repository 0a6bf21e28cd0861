"""Finds devices by name and by array, and opens their back ends."""

import functools
import os
import re
import sys
import threading

from accy.cpu.backend import CpuBackend
from accy.cpu.probe import CPU, processor
from accy.cuda import probe as cuda_probe
from accy.cuda.backend import CudaBackend, is_cupy_array
from accy.errors import FORKED, DeviceUnavailable
from accy.model.device import Device, Gpu, Processor, Target
from accy.model.foreign import Foreign
from accy.runtime.backend import Backend
from accy.runtime.blank import Blank
from accy.vulkan import probe as vulkan_probe
from accy.vulkan.array import VulkanArray
from accy.vulkan.backend import VulkanBackend
from accy.vulkan.fork import never_shut_down
from accy.vulkan.probe import VulkanGpu

_PROBES = {"cuda": cuda_probe.find_devices, "vulkan": vulkan_probe.find_devices}
GPU_KINDS = tuple(_PROBES)

_NAME = re.compile(r"auto|cpu(:0)?|(cuda|vulkan)(:[0-9]+)?")

_backends: dict[Target, Backend] = {}
_opening = threading.RLock()
_started: set[str] = set()  # The kinds whose drivers run in this process.
_inherited: set[str] = set()  # Those that ran in its parent.


@functools.cache
def survey(kind: str) -> tuple[list[Gpu], str | None]:
    """The usable devices of a kind; and if there are none, why."""
    if kind in _inherited:
        return [], FORKED
    try:
        with _opening:
            gpus = _PROBES[kind]()
            if kind == "cuda":  # Vulkan's probe stops its driver again.
                _started.add(kind)
            return gpus, None
    except DeviceUnavailable as error:
        return [], str(error)


def parse(name: object) -> tuple[str, int | None]:
    """A device or its name as (kind, index). The kind may be "auto"."""
    if not isinstance(name, str | Device):
        name = _name_of_anothers(name)
    if not _NAME.fullmatch(str(name)):
        raise ValueError(
            f"unknown device {name!r}; use 'cpu', 'cuda', 'cuda:N', 'vulkan', 'vulkan:N' or 'auto'"
        )
    kind, _, index = str(name).partition(":")
    return kind, int(index) if index else None


def _name_of_anothers(device: Foreign) -> str:
    if type(device).__module__ == "torch" and type(device).__name__ == "device":
        return str(device)
    if (cupy := sys.modules.get("cupy")) and isinstance(device, cupy.cuda.Device):
        return f"cuda:{device.id}"
    raise TypeError(f"device must be a name or one of accy.devices(), not {device!r}")


def find(kind: str, index: int | None) -> Device:
    if kind == "cpu":
        return CPU
    if kind == "auto":
        if survey("cuda")[0]:
            return find("cuda", None)
        real = any(not gpu.software for gpu in survey("vulkan")[0])
        return find("vulkan", None) if real else CPU
    gpus, reason = survey(kind)
    if not gpus:
        raise DeviceUnavailable(f"{kind} is unavailable: {reason}")
    if index is None and kind == "vulkan":
        return min(gpus, key=lambda gpu: (gpu.software, gpu.family != "discrete"))
    if index is None:
        index = cuda_probe.current_index()
    for gpu in gpus:
        if gpu.index == index:
            return gpu
    raise DeviceUnavailable(
        f"there is no usable {kind}:{index}; use one of {', '.join(map(str, gpus))}"
    )


def gpu_of(array: Foreign) -> Gpu | None:
    """The device that an array is resident on, or None for anything else."""
    if isinstance(array, VulkanArray | Blank):
        device = array.device
    elif is_cupy_array(type(array)):
        device = find("cuda", array.device.id)
    else:
        return None
    return device if isinstance(device, Gpu) else None


def target_of(device: Device) -> Target:
    return device if isinstance(device, Target) else processor()


def backend_of(target: Target) -> Backend:
    return _backends.get(target) or _open(target)


def cpu_backend(processor: Target) -> CpuBackend:
    backend = backend_of(processor)
    assert isinstance(backend, CpuBackend)
    return backend


def _open(gpu: Target) -> Backend:
    if isinstance(gpu, Processor):
        return _backends.setdefault(gpu, CpuBackend(gpu))
    assert isinstance(gpu, Gpu)
    if gpu.kind in _inherited:
        raise DeviceUnavailable(f"{gpu} is unavailable: {FORKED}")
    with _opening:
        _started.add(gpu.kind)
        if gpu not in _backends:
            _backends[gpu] = VulkanBackend(gpu) if isinstance(gpu, VulkanGpu) else CudaBackend(gpu)
        return _backends[gpu]


def _disown_drivers() -> None:
    _opening.release()
    _inherited.update(_started)
    survey.cache_clear()
    for backend in _backends.values():
        if isinstance(backend, VulkanBackend):
            never_shut_down(backend)
    _backends.clear()


if hasattr(os, "register_at_fork"):  # Windows does not fork.
    os.register_at_fork(
        before=_opening.acquire, after_in_parent=_opening.release, after_in_child=_disown_drivers
    )
