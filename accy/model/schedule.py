"""A schedule: the choices that change an operation's speed, and never its meaning."""

from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Schedule:
    """An algorithm, the threads in a group, and the items that each thread takes.

    On the CPU, they are the most threads that it starts, and the items that one takes at a time.
    The other fields are CUDA's, and None stands for the algorithm's default.
    """

    algorithm: str
    threads: int
    items: int = 1
    # The groups that must fit on a multiprocessor at once, which limits a thread's registers.
    resident: int | None = None
    # The nanoseconds that look-back sleeps before its first poll, and between polls.
    delays: tuple[int, int] | None = None

    def __str__(self) -> str:
        resident = f", {self.resident} resident" if self.resident else ""
        delays = ", delays of {} and {} ns".format(*self.delays) if self.delays else ""
        return f"{self.algorithm} {self.threads} x {self.items}{resident}{delays}"


def as_stored(schedule: Schedule) -> dict[str, object]:
    """Its JSON leaves out what is None, so that earlier releases can read most schedules too."""
    return {name: value for name, value in asdict(schedule).items() if value is not None}


NUMPY = Schedule("numpy", 1)  # The CPU's, for a primitive's NumPy form.
