"""Imports the binding to Kompute and glslang, which is built from `binding/` with the wheel."""

import functools
import importlib
from types import ModuleType

from accy.errors import DeviceUnavailable

_GET_THE_BINDING = (
    "install a wheel of accy that was built for this system, or build one: on Debian or Ubuntu, "
    "run `sudo apt-get install cmake g++ glslang-dev libvulkan-dev make python3-dev`, and then "
    "repeat accy's `pip install` with `--force-reinstall --no-cache-dir`, and with "
    "ACCY_REQUIRE_VULKAN=1 set to see any failure. docs/install.md has the other systems"
)


@functools.cache
def binding() -> ModuleType:
    try:
        return importlib.import_module("accy.vulkan._binding")
    except ModuleNotFoundError:
        cause = "accy was installed without its Vulkan binding"
    except ImportError as error:
        cause = f"accy's Vulkan binding does not load ({error})"
    raise DeviceUnavailable(f"{cause}; {_GET_THE_BINDING}")
