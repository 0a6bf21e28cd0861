"""accy's own exceptions. Bad arguments raise Python's and NumPy's instead."""

FORKED = (
    "its driver was started before this process forked, and does not survive that; start workers "
    "with multiprocessing.get_context('spawn')"
)


class AccyError(Exception):
    """The base of accy's own errors."""


class DeviceUnavailable(AccyError):
    """The device, or a library or program that it needs, is not there."""


class DeviceLimitExceeded(AccyError):
    """The call needs more than the device can hold, bind or launch."""


class InvalidArtifact(AccyError):
    """A kernel or pipeline breaks a rule of the pipeline model."""


class LaunchArgumentMismatch(AccyError):
    """A call's scalars do not fit its pipeline."""


class TooLarge(DeviceLimitExceeded):
    """Past a fixed limit on size, whatever memory is free. Some calls then go on in chunks."""
