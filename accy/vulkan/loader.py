"""Opens the system's Vulkan loader, and hands its functions to the binding."""

import ctypes
import functools
import os
import sys

from accy.errors import DeviceUnavailable
from accy.vulkan.extension import binding

# With this setting, MoltenVK turns fast math off for a shader that asks to keep infinities and
# NaNs. The setting is the default from version 1.4. By default, earlier versions accept the
# shader's request and then ignore it.
FAST_MATH, ON_DEMAND = "MVK_CONFIG_FAST_MATH_ENABLED", "2"

if sys.platform == "win32":
    LIBRARIES = ["vulkan-1.dll"]
    GET_A_DRIVER = "install the newest driver from your GPU's maker"
elif sys.platform == "darwin":
    # MoltenVK can be opened in place of a loader. macOS does not search Homebrew's folders.
    LIBRARIES = [
        folder + name
        for name in ("libvulkan.1.dylib", "libMoltenVK.dylib")
        for folder in ("", "/opt/homebrew/lib/", "/usr/local/lib/")
    ]
    GET_A_DRIVER = "run: brew install molten-vk"
else:
    LIBRARIES = ["libvulkan.so.1"]
    GET_A_DRIVER = (
        "install your GPU's Vulkan driver, or run: sudo apt-get install mesa-vulkan-drivers"
    )


@functools.cache
def open_loader() -> None:
    """Gives the binding the loader's functions, which it needs for all but compiling shaders."""
    if sys.platform == "darwin":
        os.environ.setdefault(FAST_MATH, ON_DEMAND)
    binding().use_loader(functools.partial(_address, _first_library()))


def _first_library() -> ctypes.CDLL:
    failures = []
    for name in LIBRARIES:
        try:
            return ctypes.CDLL(name)
        except OSError as error:
            failures.append(str(error))
    said = "; ".join(failures)
    raise DeviceUnavailable(f"the Vulkan loader does not open ({said}); {GET_A_DRIVER}")


def _address(library: ctypes.CDLL, name: str) -> int:
    return ctypes.cast(getattr(library, name, 0), ctypes.c_void_p).value or 0
