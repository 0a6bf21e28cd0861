"""Kernels, found by target, version and format."""

from collections.abc import Iterable

from accy.errors import InvalidArtifact
from accy.model.device import ArtifactFormat
from accy.model.kernel import Kernel


class Registry:
    def __init__(self, kernels: Iterable[Kernel] = ()) -> None:
        self._kernels: dict[tuple[str, int, ArtifactFormat], Kernel] = {}
        for kernel in kernels:
            self.add(kernel)

    def add(self, kernel: Kernel) -> None:
        key = kernel.target, kernel.version, kernel.format
        if key in self._kernels:
            raise InvalidArtifact(
                f"kernel {kernel.target} version {kernel.version} is already registered for "
                f"{kernel.format.name}; give this one another target or version"
            )
        self._kernels[key] = kernel

    def find(self, target: str, version: int, format: ArtifactFormat) -> Kernel | None:
        return self._kernels.get((target, version, format))
