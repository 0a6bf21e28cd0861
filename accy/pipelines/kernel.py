"""Users' own kernels."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import DTypeLike

from accy.model.derivation import Derivation
from accy.model.device import ArtifactFormat
from accy.model.kernel import Access, BufferParameter, Kernel, ScalarDtype, ScalarParameter
from accy.model.launch import Launch
from accy.model.registry import Registry
from accy.model.validation import validate_kernel
from accy.operations.declaration import public_in_pipelines
from accy.pipelines.names import with_legal_names

_registered = Registry()


@dataclass(frozen=True)
class RegisteredKernel:
    """What `Builder.stage` takes."""

    _languages: tuple[Kernel, ...]


@public_in_pipelines
def register_kernel(
    target: str,
    *,
    buffers: Mapping[str, tuple[DTypeLike, str]],
    scalars: Mapping[str, DTypeLike],
    groups: Derivation,
    threads: int,
    cuda: str | None = None,
    glsl: str | None = None,
    shared_bytes: int = 0,
    version: int = 1,
) -> RegisteredKernel:
    """Registers a kernel in either language or both, for `Builder.stage`.

    `buffers` gives each name a dtype and "read", "write" or "update". `scalars` gives each name
    uint32, int32 or float32. `groups` is derived from those scalars: `Scalar(0)` is the first.
    `shared_bytes` is the shared memory that the source declares, to hold to the device's limit.
    `threads` are those in a group. There may be 32 scalars. A process can register each `target`
    and `version` once for each language.
    """
    codes = {ArtifactFormat.CUDA_PTX: cuda, ArtifactFormat.VULKAN_SPIRV: glsl}
    if not any(codes.values()) or not all(isinstance(c, str | None) for c in codes.values()):
        raise TypeError("give the kernel's source text as cuda=, glsl= or both")
    if not isinstance(target, str) or target.startswith("accy."):
        raise ValueError(f"target must be a name that does not start with 'accy.', not {target!r}")
    try:
        # `validate_kernel` refuses an access or a scalar's dtype that is not one of these types.
        parameters = [(n, np.dtype(d).name, cast(Access, a)) for n, (d, a) in buffers.items()]
        scalar_parameters = [(n, cast(ScalarDtype, np.dtype(d).name)) for n, d in scalars.items()]
    except (AttributeError, TypeError, ValueError) as error:
        raise TypeError(
            f"buffers must be like {{'x': ('float32', 'read')}}, and scalars like "
            f"{{'count': 'uint32'}} ({error})"
        ) from error
    for name, dtype, _ in parameters:
        if np.dtype(dtype).kind == "c":
            raise TypeError(f"buffer {name} is {dtype}; declare it as floats, two for an element")
        if glsl and dtype not in ("float32", "int32", "uint32"):
            raise TypeError(
                f"buffer {name} is {dtype}, and GLSL has only float32, int32 and uint32; declare "
                "it as uint32 words, and pass x.view(np.uint32), padded to a whole word"
            )
    kernels = tuple(
        Kernel(
            target,
            version,
            format,
            source="",
            entry="custom",
            buffers=tuple(BufferParameter(*fields) for fields in parameters),
            scalars=tuple(ScalarParameter(*fields) for fields in scalar_parameters),
            launch=Launch.derived(groups, threads),
            shared_bytes=operator.index(shared_bytes),
            code=code,
        )
        for format, code in codes.items()
        if code
    )
    for kernel in kernels:
        validate_kernel(kernel)
    kernels = tuple(map(with_legal_names, kernels))
    for kernel in kernels:
        _registered.add(kernel)
    return RegisteredKernel(kernels)
