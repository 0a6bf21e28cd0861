"""CUDA source to a binary for the current device, through CuPy's NVRTC, cached on disk.

RawModule would append -ftz=true to our options, and so flush every subnormal float32 to zero. The
function that it compiles with adds no such option, so that is called directly.
"""

from contextlib import suppress

from accy import kernel_cache
from accy.cuda.source import OPTIONS
from accy.folders import cache_folder


def binary_of(text: str, architecture: str) -> bytes:
    """A cubin; or PTX, if the device is newer than NVRTC."""
    import cupy

    key = f"{cupy.cuda.nvrtc.getVersion()} {architecture} {OPTIONS} {text}"
    path = cache_folder() / "cuda" / f"{kernel_cache.digest(key.encode())}.bin"
    if cached := kernel_cache.read(path):
        return cached
    binary: bytes = cupy.cuda.compiler.compile_using_nvrtc(
        text, (*OPTIONS, *include_options()), cache_in_memory=True
    )[0]
    with suppress(OSError):  # A cache that cannot be written only costs time.
        path.parent.mkdir(parents=True, exist_ok=True)
        kernel_cache.write(path, binary)
    return binary


def include_options() -> list[str]:
    """For cuda_fp16.h. CuPy depends on this package, and finds the same headers with it."""
    from cuda.pathfinder import find_nvidia_header_directory

    if (headers := find_nvidia_header_directory("cudart")) is None:
        raise FileNotFoundError("the CUDA headers are missing")
    return [f"-I{headers}"]
