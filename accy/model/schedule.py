"""A schedule: the choices that change an operation's speed, and never its meaning."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    """An algorithm, the threads in a group, and the items that each thread takes.

    On the CPU, they are the most threads that it starts, and the items that one takes at a time.
    """

    algorithm: str
    threads: int
    items: int = 1

    def __str__(self) -> str:
        return f"{self.algorithm} {self.threads} x {self.items}"


NUMPY = Schedule("numpy", 1)  # The CPU's, for a primitive's NumPy form.
