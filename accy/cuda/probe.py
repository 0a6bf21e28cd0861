"""Finds the CUDA devices that CuPy can reach."""

from accy.errors import DeviceUnavailable
from accy.model.device import ArtifactFormat, Gpu, Limits
from accy.model.foreign import Foreign

INSTALL = "pip install 'cupy-cuda13x[ctk]' (or 'cupy-cuda12x[ctk]', for a CUDA 12 driver)"

_NVIDIA = 0x10DE


def find_devices() -> list[Gpu]:
    """The usable GPUs. If there is none, DeviceUnavailable says why, and what to do."""
    try:
        import cupy
    except ImportError as error:
        raise DeviceUnavailable(
            f"CuPy cannot be imported ({error}); on a machine with an NVIDIA GPU, run: {INSTALL}"
        ) from error
    runtime = cupy.cuda.runtime
    if runtime.is_hip:
        raise DeviceUnavailable("this CuPy is built for ROCm; use device='vulkan' on an AMD GPU")
    try:
        found = [runtime.getDeviceProperties(i) for i in range(runtime.getDeviceCount())]
        driver = str(runtime.driverGetVersion())
    except runtime.CUDARuntimeError as error:
        raise DeviceUnavailable(
            f"CuPy finds no usable GPU ({error}); install or update the NVIDIA driver, and "
            "check it with: nvidia-smi. A child forked after CUDA was used has none either"
        ) from error
    # Look-back needs independent thread scheduling, which came with compute capability 7.0. CUDA 13
    # compiles only for 7.5 and later.
    oldest = (7, 5) if runtime.runtimeGetVersion() >= 13000 else (7, 0)
    devices = [
        _describe(index, properties, driver)
        for index, properties in enumerate(found)
        if (properties["major"], properties["minor"]) >= oldest
    ]
    if not devices:
        raise DeviceUnavailable(
            "no GPU has compute capability 7.5 or later; for 7.0, use cupy-cuda12x, and for an "
            "older one, device='vulkan'"
        )
    return devices


def _describe(index: int, properties: dict[str, Foreign], driver: str) -> Gpu:
    return Gpu(
        kind="cuda",
        index=index,
        name=properties["name"].decode(),
        format=ArtifactFormat.CUDA_PTX,
        family=f"sm_{properties['major']}{properties['minor']}",
        vendor_id=_NVIDIA,
        device_id=0,  # CUDA gives a card's slot on the bus, and no id for its model.
        driver=driver,
        software=False,
        limits=Limits(
            threads=properties["maxThreadsPerBlock"],
            shared_bytes=properties["sharedMemPerBlock"],
            grid=properties["maxGridSize"],
            buffers=256,  # Half of the 4 KiB that a launch's parameters may take.
            buffer_bytes=properties["totalGlobalMem"],
        ),
        memory_bytes=properties["totalGlobalMem"],
    )


def current_index() -> int:
    import cupy

    return int(cupy.cuda.runtime.getDevice())
