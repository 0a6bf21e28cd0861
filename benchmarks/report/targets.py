"""Whether each of the CPU's speed targets is met, and how much of its time is serial."""

from dataclasses import dataclass

TABLE = "targets"
ONE_THREAD = "accy on one thread"


@dataclass(frozen=True)
class Outcome:
    row: dict
    rival: str
    goal: float  # How many times as fast as the rival to be.

    @property
    def speedup(self):
        return 1 / self.row["ratios"][self.rival]

    @property
    def margin(self):
        """At least 1, if the target is met."""
        return self.speedup / self.goal

    def serial_share(self, threads):
        """By Amdahl's law, of the time on one thread. A wait for shared memory counts as serial."""
        return max((threads * self.row["ratios"][ONE_THREAD] - 1) / (threads - 1), 0)


def outcomes(rows):
    """For each row, the goal that it does best by, if its rivals are installed."""
    for row in rows:
        by_goal = []
        for times, prefixes in row.get("goals", ()):
            if rivals := [name for name in row["ratios"] if name.startswith(tuple(prefixes))]:
                by_goal.append(Outcome(row, max(rivals, key=row["ratios"].get), times))
        if by_goal:
            yield max(by_goal, key=lambda outcome: outcome.margin)
