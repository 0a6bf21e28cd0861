"""Joins a program's passes into one pipeline, for an export."""

from accy.lazy.dry_run import DryRun
from accy.model.builder import PipelineBuilder
from accy.model.derivation import substitute
from accy.model.pipeline import Pipeline, Reference
from accy.program.nodes import Narrowed, Node, storage_of


def as_one_pipeline(run: DryRun) -> tuple[Pipeline, list[str]]:
    """Also the names of its scalars. Passes share a scalar if they name it alike."""
    build, main = PipelineBuilder(), run.main_job().primitive
    launches = [
        each for planned in run.planned for each in planned.executable.jobs(planned.numbers)
    ]
    names = [*main.scalars, *(name for each in launches for name in each.job.primitive.scalars)]
    scalars = {name: build.scalar() for name in dict.fromkeys(names)}
    made = {output for each in launches for output in each.outputs}
    inner = [each.job.pipeline() for each in launches]
    own = [[scalars[name] for name in each.job.primitive.scalars] for each in launches]
    buffers: dict[Node, Reference] = {}
    for k in reversed(range(len(launches))):  # So that the last pass's operands come first.
        for node, buffer in zip(map(_memory, launches[k].operands), inner[k].operands, strict=True):
            if node not in made and node not in buffers:
                buffers[node] = build.operand(buffer.dtype, substitute(buffer.extent, own[k]))
    for k, each in enumerate(launches):
        declare = build.result if each is launches[-1] else build.intermediate
        results = [
            declare(buffer.dtype, substitute(buffer.extent, own[k]), zeroed=buffer.zeroed)
            for buffer in inner[k].results
        ]
        buffers.update(zip(each.outputs, results, strict=False))
        build.include(
            inner[k], [*(buffers[_memory(node)] for node in each.operands), *results], own[k]
        )
    return build.build(f"accy.pipeline.{main.operation}", 1), [*scalars]


def _memory(node: Node) -> Node:
    return storage_of(node.operands[0] if type(node) is Narrowed else node)
