"""Finds the platform that a call is for, and refuses those whose memory accy cannot reach."""

import jax
from jax.extend.backend import backends

from accy.jax.bridge import CALLBACKS


def platform_of(device: jax.Device) -> str:
    """The name of the device's back end. `device.platform` says "gpu" for CUDA and ROCm alike."""
    return str(next(name for name, each in backends().items() if each is device.client))


def default_platform() -> str:
    chosen = jax.config.jax_default_device  # It is a device, the name of a platform, or None.
    platform = platform_of(chosen if isinstance(chosen, jax.Device) else jax.devices(chosen)[0])
    if platform not in CALLBACKS:
        raise NotImplementedError(
            f"on JAX's platform {platform!r}, every array would be copied through the host; use "
            "jax.ops there, or call accy.jax under jax.default_device('cpu')"
        )
    return platform


def check_runs_on(built_for: str, platforms: list[str]) -> None:
    if platforms != [built_for]:
        raise NotImplementedError(
            f"accy.jax: the call was traced for JAX's default platform, {built_for!r}, and is to "
            f"run on {' and '.join(platforms)}; if that is the CPU or CUDA, make the call under "
            "jax.default_device(device)"
        )
