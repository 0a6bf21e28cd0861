"""A kernel compiled for each format, with what a caller needs to bind it."""

from dataclasses import dataclass

from accy.cuda.ptx import compile_ptx
from accy.cuda.source import function_name
from accy.model.device import ArtifactFormat
from accy.model.kernel import Kernel
from accy.vulkan import msl
from accy.vulkan.compiler import spirv
from accy.vulkan.source import SCALARS_BLOCK, block_of


@dataclass(frozen=True)
class Artifact:
    content: bytes
    suffix: str
    entry_point: str
    buffer_slots: list[int | None]
    scalars_slot: int | None = None  # Metal takes the scalars as one more buffer.


def build(kernel: Kernel, format: ArtifactFormat) -> Artifact:
    in_order: list[int | None] = list(range(len(kernel.buffers)))
    if format is ArtifactFormat.CUDA_PTX:
        ptx, _ = compile_ptx(kernel, "compute_75")  # NVRTC 13's oldest architecture.
        return Artifact(ptx.encode(), "ptx", function_name(kernel), in_order)
    if format is ArtifactFormat.VULKAN_SPIRV:
        return Artifact(spirv(kernel), "spv", "main", in_order)
    text = msl.translate(kernel)
    slots = [msl.slot_of(block_of(buffer), text) for buffer in kernel.buffers]
    return Artifact(text.encode(), "metal", "main0", slots, msl.slot_of(SCALARS_BLOCK, text))
