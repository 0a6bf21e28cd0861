"""The names that CUDA or GLSL would not take for a buffer or a scalar."""

import re

from accy.model.device import ArtifactFormat


def _any_of(*patterns: str) -> re.Pattern[str]:
    """A pattern that matches any of the alternatives, which spaces separate."""
    return re.compile("|".join(" ".join(patterns).split()))


TYPES = _any_of("auto bool char const double float int long short signed unsigned void volatile")
STATEMENTS = _any_of(
    "break case continue default discard do else private protected public return throw"
)
STRUCTS = _any_of("this threadIdx blockIdx blockDim gridDim")
OPERATORS = _any_of("(and|or|xor|not)(_eq)? bitand bitor compl")  # C++ spells some as words.

# The words that stand for a value, just as a scalar does.
VALUES = {
    ArtifactFormat.CUDA_PTX: _any_of("true false nullptr NULL THREADS"),
    ArtifactFormat.VULKAN_SPIRV: _any_of(
        r"true false GROUP THREADS? gl_(Num|WorkGroup|Local|Global|Subgroup|Max)[A-Z]\w*"
    ),
}

_CUDA = _any_of(
    *(each.pattern for each in (TYPES, STATEMENTS, STRUCTS, OPERATORS)),
    VALUES[ArtifactFormat.CUDA_PTX].pattern,
    """
    alignas alignof asm catch char16_t char32_t class const_cast constexpr decltype delete
    dynamic_cast enum explicit export extern for friend goto if inline mutable namespace new
    noexcept operator register reinterpret_cast sizeof static static_assert static_cast struct
    switch template thread_local try typedef typeid typename typeof union using virtual wchar_t
    while
    """,
    r"KERNEL accy_.* (CU|NV)_.* CUDA.* cuda[A-Z].* _[A-Z].* .*__.* .*[^\x00-\x7f].*",
)
_GLSL = _any_of(
    _CUDA.pattern,  # An export translates GLSL to Metal, which is C++ with these words besides.
    "constant device fragment kernel thread threadgroup vertex",
    """
    active atomic_uint attribute buffer cast centroid common demote external filter fixed flat half
    highp in inout input interface invariant layout lowp main mediump noinline nonprivate
    noperspective out output packed partition patch pervertexEXT pervertexNV precise precision
    readonly resource restrict sample shared smooth subroutine superp terminateInvocation uint
    uniform varying writeonly
    """,
    r"[a-z]*coherent (u?int|float)\d+_t ([bdfhiu]|[fiu]\d+)?(vec\d|mat\d(x\d)?)",
    r"([iu]|[fiu]\d+)?(sampler|image|texture|subpassInput)([A-Z\d].*)?",
    # A buffer's name is joined to others by underscores, and two of those in a row are reserved.
    r"GROUP THREAD VULKAN (gl|GL|spirv)_.* _.* .*_ .{256,}",
)
RESERVED = {ArtifactFormat.CUDA_PTX: _CUDA, ArtifactFormat.VULKAN_SPIRV: _GLSL}
