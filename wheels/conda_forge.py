"""Puts glslang and Vulkan's headers where hook.py looks first, for a system that is not Debian."""

import asyncio
import shutil
import tempfile
from pathlib import Path

import rattler

_LIBRARIES = Path(__file__).with_name("libraries")
# conda-forge builds its newer glslang for Linux with a newer libstdc++ than manylinux_2_34 has.
_WANTED = ["glslang ==13.1.1", "libvulkan-headers 1.4.341.*"]
# What the wheel comes to hold. Only macOS has the last, which its glslang links.
_SHIPPED = {"glslang", "spirv-tools", "libvulkan-headers", "libcxx"}


async def _install(cache: Path) -> None:
    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], _WANTED, virtual_packages=system)
    await rattler.install(records, _LIBRARIES, cache_dir=cache, show_progress=False)
    for record in records:
        if (name := record.name.normalized) in _SHIPPED:
            unpacked = cache / f"{name}-{record.version}-{record.build}"
            shutil.copytree(unpacked / "info" / "licenses", _LIBRARIES / "licenses" / name)


if __name__ == "__main__":
    shutil.rmtree(_LIBRARIES, ignore_errors=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        asyncio.run(_install(Path(folder)))
