"""The stages of a plain reduction, in which a team of lanes takes a line, or a piece of one."""

from dataclasses import dataclass
from functools import partial

from accy.expressions.operators import Monoid
from accy.expressions.routines import Patch
from accy.model.derivation import Derivation, ceil_div
from accy.model.device import ArtifactFormat, Target
from accy.model.schedule import Schedule
from accy.primitives.column_tile import lanes_within_rows, most_lanes
from accy.primitives.stages import Binding, Stages, load_from, store_to
from accy.primitives.tiles import group_scan_bytes, has_lines_of
from accy.tuning.key import bucket

_MOST_LOADS = 16  # Each load that is in flight holds its address in registers.
_MOST_TURNS = 4  # Each turn is another copy of the store to compile.


def team_schedules(gpu: Target, nbytes: int, is_long: bool) -> list[Schedule]:
    """There are none without shuffles, or for an export, which must serve lines of any length."""
    if gpu.exports or not (gpu.format is ArtifactFormat.CUDA_PTX or "subgroups" in gpu.features):
        return []
    items = 8 if is_long else max(128 // bucket(nbytes), 8)
    return [Schedule("teams", *shape) for shape in [(256, items), (128, items), (256, items // 2)]]


@dataclass(frozen=True)
class Lines:
    """A reduction of `count` lines, which follow one another in a flat load."""

    stages: Stages
    schedule: Schedule
    operator: Monoid
    store: Binding
    count: Derivation
    combined: Derivation  # The store gets this as each line's count, by which a mean divides.

    def reduce(self, load: Binding, length: Derivation) -> None:
        """If a line has several pieces, their aggregates are a shorter line, reduced next."""
        stages, operator, schedule = self.stages, self.operator, self.schedule
        lanes = min(most_lanes(stages, operator, load), schedule.items)
        if not stages.is_at_most(self.count, 1):  # Every line must start with a vector.
            lanes = lanes_within_rows(stages, lanes, length)
        loads = min(schedule.items // lanes, _MOST_LOADS)
        widest = 32 if stages.is_cuda else stages.fewest_lanes(schedule.threads)
        team, steps = stages.observe(partial(_piece, widest, loads), ceil_div(length, lanes))
        turns, pieces = min(loads // steps, _MOST_TURNS), ceil_div(length, team * steps * lanes)
        rows, is_whole = self.count * pieces, stages.is_at_most(pieces, 1)
        aggregates = None if is_whole else stages.accumulators(operator, rows)
        store = store_to(aggregates, operator, rows) if aggregates else self.store
        patch = Patch(lanes, 1, lanes if lanes > 1 else 0, True, not stages.is_cuda and lanes > 1)
        patch = patch._replace(within_line=has_lines_of(stages, load, lanes))
        shapes = [patch, None] if stages.is_cuda else [patch]
        constants = {"TEAM": team, "STEPS": steps, "TURNS": turns, "VECTOR_ITEMS": lanes}
        stages.add(
            "segment/teams.reduce_pieces",
            {},
            {"lines": self.count, "line_length": length, "combined": self.combined},
            groups=ceil_div(rows, schedule.threads // team * turns),
            threads=schedule.threads,
            constants=constants | {"IS_WHOLE": int(is_whole)},
            shared_bytes=group_scan_bytes(stages, schedule.threads, 0, operator.nbytes),
            operator=operator,
            functions=[*map(load.as_load, shapes), store.as_store(operator.fields, counted=True)],
        )
        if aggregates:
            self.reduce(load_from(aggregates, operator, rows), pieces)


def _piece(widest: int, loads: int, vectors: int) -> tuple[int, int]:
    """The lanes in a team, and the vectors that each loads of one piece."""
    team = min(bucket(vectors), widest)
    return team, min(bucket(vectors) // team, loads)
