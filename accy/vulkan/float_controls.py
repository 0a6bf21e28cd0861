"""Asks a driver for IEEE 754's rounding, subnormals and special values, where it has them.

GLSL has no names for these execution modes, and through GL_EXT_spirv_intrinsics glslang keeps
only one float width for each mode. So accy adds the modes to the SPIR-V when it builds a pipeline.
Users' kernels, and exported kernels that accy runs, get them in the same way.
"""

from array import array

_HEADER_WORDS = 5
_EXTENSION, _ENTRY_POINT, _EXECUTION_MODE, _CAPABILITY = 10, 15, 16, 17
_EXTENSION_NAME = array("I", b"SPV_KHR_float_controls\0\0")
# The capability and the mode of DenormPreserve, SignedZeroInfNanPreserve and RoundingModeRTE.
_CONTROLS = {"subnormal": (4464, 4459), "special": (4466, 4461), "rounding": (4467, 4462)}


def with_float_controls(binary: bytes, features: frozenset[str]) -> bytes:
    """The SPIR-V, with an execution mode for each feature such as subnormal_float32.

    A shader that has chosen its own modes is left alone, as ours could contradict them.
    """
    wanted = [
        (capability, mode, bits)
        for name, (capability, mode) in _CONTROLS.items()
        for bits in (32, 64)
        if f"{name}_float{bits}" in features
    ]
    if not wanted or _EXTENSION_NAME.tobytes() in binary:
        return binary
    words = array("I", binary)
    # SPIR-V lists capabilities first and extensions next. Execution modes follow the entry point.
    entry = _first(words, _ENTRY_POINT)
    after_entry, function = entry + (words[entry] >> 16), words[entry + 2]
    for _, mode, bits in wanted:
        _insert(words, after_entry, _EXECUTION_MODE, function, mode, bits)
    after_capabilities = _HEADER_WORDS
    while words[after_capabilities] & 0xFFFF == _CAPABILITY:
        after_capabilities += 2
    _insert(words, after_capabilities, _EXTENSION, *_EXTENSION_NAME)
    for capability in sorted({capability for capability, _, _ in wanted}):
        _insert(words, after_capabilities, _CAPABILITY, capability)
    return words.tobytes()


def _first(words: "array[int]", opcode: int) -> int:
    """The position of the first instruction with this opcode.

    An instruction's first word has its length in the high half, and its opcode in the low.
    """
    at = _HEADER_WORDS
    while words[at] & 0xFFFF != opcode:
        at += words[at] >> 16 or 1  # A damaged export may have a length of zero.
    return at


def _insert(words: "array[int]", at: int, opcode: int, *operands: int) -> None:
    words[at:at] = array("I", [(1 + len(operands)) << 16 | opcode, *operands])
