"""An export on disk: a manifest, and a file for each kernel."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from accy.errors import InvalidArtifact
from accy.export import artifacts, manifest
from accy.kernel_cache import digest, replace
from accy.model.device import ArtifactFormat
from accy.model.pipeline import Pipeline
from accy.model.schedule import Schedule, as_stored
from accy.model.validation import validate

FORMAT = "accy.export"
VERSION = 1
MANIFEST = "manifest.json"


def write(
    operation: str,
    pipeline: Pipeline,
    scalars: Sequence[str],
    schedule: Schedule,
    format: ArtifactFormat,
    folder: Path,
) -> list[Path]:
    """Writes an export, and returns its files. A failure to compile or to write leaves nothing."""
    # MSL is made from the Vulkan kernels.
    language = ArtifactFormat.VULKAN_SPIRV if format is ArtifactFormat.METAL_MSL else format
    files, kernels = {}, []
    for kernel in dict.fromkeys(validate(pipeline, language)):
        artifact = artifacts.build(kernel, format)
        name = f"{kernel.target}.{artifact.suffix}"
        files[name] = artifact.content
        stored = {"file": name, "sha256": digest(artifact.content)}
        kernels.append(manifest.write_kernel(kernel, artifact) | stored)
    fields = {
        "format": FORMAT,
        "version": VERSION,
        "artifact_format": format.value,
        "operation": operation,
        "schedule": as_stored(schedule),
        "pipeline": manifest.write_pipeline(pipeline, scalars),
        "kernels": kernels,
    }
    files[MANIFEST] = json.dumps(fields | {"sha256": checksum(fields)}, indent=2).encode() + b"\n"
    new_folders = [each for each in (folder, *folder.parents) if not each.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        replace({folder / name: content for name, content in files.items()})
    except OSError:
        for each in new_folders:
            with suppress(OSError):
                each.rmdir()
        raise
    return [folder / name for name in files]


def read(folder: Path) -> tuple[Pipeline, ArtifactFormat]:
    """The validated pipeline, and its kernels' format."""
    try:
        return _read(folder)
    except InvalidArtifact as error:
        reason = str(error)
    except (OSError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        reason = f"{type(error).__name__}: {error}"
    raise InvalidArtifact(f"{folder} is not a sound export ({reason}); run accy export again")


def checksum(fields: dict[str, object]) -> str:
    """A digest of the manifest's values, whatever the JSON's spacing and order of keys.

    It catches damage that validation cannot, such as a wrong digit in a divisor.
    """
    return digest(json.dumps(fields, sort_keys=True, separators=(",", ":")).encode())


def _read(folder: Path) -> tuple[Pipeline, ArtifactFormat]:
    fields = json.loads((folder / MANIFEST).read_bytes())
    if (fields["format"], fields["version"]) != (FORMAT, VERSION):
        raise InvalidArtifact(
            f"it is {fields['format']} version {fields['version']!r}, and this accy reads {VERSION}"
        )
    if fields.pop("sha256") != checksum(fields):
        raise InvalidArtifact(f"{MANIFEST} does not match its checksum")
    format, kernels = ArtifactFormat(fields["artifact_format"]), []
    for entry in fields["kernels"]:
        content = (folder / Path(entry["file"]).name).read_bytes()
        if digest(content) != entry["sha256"]:
            raise InvalidArtifact(f"{entry['file']} does not match its checksum")
        kernels.append(manifest.read_kernel(entry, format, content))
    pipeline = manifest.read_pipeline(fields["pipeline"], kernels)
    validate(pipeline, format)
    return pipeline, format
