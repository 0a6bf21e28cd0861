"""Runs an exported Vulkan scan as docs/export.md describes it, with no help from accy."""

import json
import operator
import sys
from pathlib import Path

sys.modules["accy"] = None

import kp  # noqa: E402
import numpy as np  # noqa: E402

OPERATORS = {
    "add": operator.add,
    "multiply": operator.mul,
    "min": min,
    "max": max,
    "ceil_div": lambda a, b: (a + b - 1) // b,
}


def value(derivation, scalars):
    if isinstance(derivation, int):
        return derivation
    ((name, operands),) = derivation.items()
    if name == "scalar":
        return scalars[operands]
    return OPERATORS[name](*(value(operand, scalars) for operand in operands))


def run(manager, folder, x, **named):
    manifest = json.loads((folder / "manifest.json").read_text())
    pipeline, kernels = manifest["pipeline"], {k["target"]: k for k in manifest["kernels"]}
    scalars = [named[name] for name in pipeline["scalars"]]
    tensors = {}
    for role in ("operand", "result", "intermediate"):
        for index, buffer in enumerate(pipeline[f"{role}s"]):
            padded = -(-value(buffer["extent"], scalars) // 16) * 16
            host = np.full(padded, 0 if buffer["zeroed"] else 77, buffer["dtype"])
            if role == "operand":
                host[: x.size] = x
            tensors[role, index] = manager.tensor_t(host.view(np.uint32))
    manager.sequence().eval(kp.OpTensorSyncDevice(list(tensors.values())))
    for stage in pipeline["stages"]:
        kernel = kernels[stage["target"]]
        own = [value(derivation, scalars) for derivation in stage["scalars"]]
        algorithm = manager.algorithm(
            [tensors[buffer["role"], buffer["index"]] for buffer in stage["buffers"]],
            (folder / kernel["file"]).read_bytes(),
            [value(axis, own) for axis in kernel["grid"]],
            np.zeros(0, np.uint32),
            np.array(own, np.uint32),
        )
        manager.sequence().eval(kp.OpAlgoDispatch(algorithm))
    manager.sequence().eval(kp.OpTensorSyncLocal([tensors["result", 0]]))
    return tensors["result", 0].data().view(pipeline["results"][0]["dtype"])[: x.size].copy()


manager = kp.Manager()
for length in (1000, 300_001):
    x = np.random.default_rng(length).integers(-(2**31), 2**31, length, np.int32)
    y = run(manager, Path(sys.argv[1]), x, count=length, exclusive=0)
    np.testing.assert_array_equal(y, np.cumsum(x), strict=True)
    print(length)
