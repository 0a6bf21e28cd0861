"""A schedule: the choices that change an operation's speed, and never its meaning."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    """An algorithm, the threads in a group, and the items that each thread takes."""

    algorithm: str
    threads: int
    items: int = 1

    def __str__(self) -> str:
        return f"{self.algorithm} {self.threads} x {self.items}"
