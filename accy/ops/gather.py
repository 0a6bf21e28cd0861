"""The kernel that takes slices of (outer, count, inner) at a list of positions."""

from accy.model.derivation import Scalar, ceil_div
from accy.model.device import ArtifactFormat
from accy.model.kernel import BufferParameter, Kernel
from accy.ops.kernels import declare, opaque, per_word, tag


def gather(format: ArtifactFormat, software: bool, dtype: str, *, flagged: bool = False) -> Kernel:
    """If `flagged`, it also takes a flag, and while that is clear it only copies."""
    # A software driver's divisions are dear, so fewer threads do them.
    threads, items = (64, 16) if software else (128, 4)
    element = opaque(dtype)
    return declare(
        format,
        "gather.gather",
        f"{tag(element)}_{threads}x{items}{'_flagged' * flagged}",
        [
            BufferParameter("x", element, opaque=True),
            BufferParameter("positions", "uint32"),
            BufferParameter("y", element, "write", opaque=True),
            *[BufferParameter("flag", "uint32")] * flagged,
        ],
        ["count", "kept", "outer", "inner"],
        groups=ceil_div(Scalar(1) * Scalar(2) * Scalar(3), threads * items),
        threads=threads,
        constants={"ITEMS": items, "PER_WORD": per_word(element), "HAS_FLAG": int(flagged)},
    )
