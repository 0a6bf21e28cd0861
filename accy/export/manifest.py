"""Kernels and pipelines as JSON. docs/export.md describes the form, which must stay readable."""

from collections.abc import Iterable
from typing import Any, TypeVar

from accy.export.artifacts import Artifact
from accy.model.derivation import Binary, Derivation, Scalar
from accy.model.device import ArtifactFormat
from accy.model.kernel import BufferParameter, Kernel, ScalarParameter
from accy.model.launch import Launch
from accy.model.pipeline import Bound, Buffer, Pipeline, Reference, Role, Stage

Json = dict[str, Any]
T = TypeVar("T")


def write_pipeline(pipeline: Pipeline, scalar_names: Iterable[str]) -> Json:
    def buffers(group: tuple[Buffer, ...]) -> list[Json]:
        return [{"dtype": b.dtype, "extent": _write(b.extent), "zeroed": b.zeroed} for b in group]

    return {
        "target": pipeline.target,
        "version": pipeline.version,
        "scalars": list(scalar_names),
        "bounds": [{"of": _write(b.of), "maximum": b.maximum} for b in pipeline.bounds],
        "operands": buffers(pipeline.operands),
        "results": buffers(pipeline.results),
        "intermediates": buffers(pipeline.intermediates),
        "stages": [
            {
                "target": stage.target,
                "version": stage.version,
                "buffers": [{"role": r.role.value, "index": r.index} for r in stage.buffers],
                "scalars": [*map(_write, stage.scalars)],
            }
            for stage in pipeline.stages
        ],
    }


def read_pipeline(fields: Json, kernels: Iterable[Kernel]) -> Pipeline:
    def buffers(group: str) -> tuple[Buffer, ...]:
        return tuple(
            Buffer(_a(str, b["dtype"]), _read(b["extent"]), _a(bool, b["zeroed"]))
            for b in fields[group]
        )

    return Pipeline(
        target=_a(str, fields["target"]),
        version=_a(int, fields["version"]),
        operands=buffers("operands"),
        results=buffers("results"),
        intermediates=buffers("intermediates"),
        scalar_count=len(fields["scalars"]),
        stages=tuple(
            Stage(
                _a(str, stage["target"]),
                _a(int, stage["version"]),
                tuple(Reference(Role(r["role"]), _a(int, r["index"])) for r in stage["buffers"]),
                tuple(map(_read, stage["scalars"])),
            )
            for stage in fields["stages"]
        ),
        kernels=tuple(kernels),
        bounds=tuple(Bound(_read(b["of"]), _a(int, b["maximum"])) for b in fields["bounds"]),
    )


def write_kernel(kernel: Kernel, artifact: Artifact) -> Json:
    return {
        "target": kernel.target,
        "version": kernel.version,
        "entry_point": artifact.entry_point,
        "buffers": [
            {"name": b.name, "dtype": b.dtype, "access": b.access, "opaque": b.opaque, "slot": slot}
            for b, slot in zip(kernel.buffers, artifact.buffer_slots, strict=True)
        ],
        "scalars": [{"name": s.name, "dtype": s.dtype} for s in kernel.scalars],
        "scalars_slot": artifact.scalars_slot,
        "constants": dict(kernel.constants),
        "grid": [*map(_write, kernel.launch.grid)],
        "threads": list(kernel.launch.threads),
        "shared_bytes": kernel.shared_bytes,
    }


def read_kernel(fields: Json, format: ArtifactFormat, content: bytes) -> Kernel:
    grid_x, grid_y, grid_z = map(_read, fields["grid"])
    x, y, z = (_a(int, threads) for threads in fields["threads"])
    return Kernel(
        target=_a(str, fields["target"]),
        version=_a(int, fields["version"]),
        format=format,
        source="",
        entry=_a(str, fields["entry_point"]),
        buffers=tuple(
            BufferParameter(b["name"], b["dtype"], b["access"], opaque=b["opaque"])
            for b in fields["buffers"]
        ),
        scalars=tuple(ScalarParameter(s["name"], s["dtype"]) for s in fields["scalars"]),
        launch=Launch((grid_x, grid_y, grid_z), (x, y, z)),
        shared_bytes=_a(int, fields["shared_bytes"]),
        code=content,
    )


def _write(derivation: Derivation) -> int | Json:
    match derivation:
        case Scalar(index):
            return {"scalar": index}
        case Binary(operator, left, right):
            return {operator: [_write(left), _write(right)]}
    return derivation


def _read(stored: object) -> Derivation:
    if not isinstance(stored, dict):
        return _a(int, stored)
    ((operator, operands),) = stored.items()
    if operator == "scalar":
        return Scalar(_a(int, operands))
    return Binary(operator, *map(_read, operands))


def _a(kind: type[T], value: object) -> T:
    if type(value) is not kind:
        raise TypeError(f"{value!r} is not of type {kind.__name__}")
    return value
