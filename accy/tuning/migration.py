"""Gives today's keys for a record from an earlier release. Its file stays as it was written."""

from dataclasses import replace

import numpy as np

from accy.tuning.key import TuningKey

_TAGS = {f"{d.kind}{8 * d.itemsize}": d for d in map(np.dtype, "?bhilBHILefd")}
# Release 0.2 filed these maps under a digest of their casts, which do not affect a schedule.
_MAPS = {
    "astype": ("full", "astype"),
    "arange": ("arange",),
    "where": ("where",),
    "repeat": ("repeat",),
}
_FOLDS = {
    f"{before}{fold}{after}"
    for before, after in [
        ("", ""),
        ("cum", ""),
        ("segment_", ""),
        ("segment_", "_of_gathered"),
        ("segment_cum", ""),
    ]
    for fold in ("sum", "prod", "mean", "min", "max")
}


def keys_for(key: TuningKey) -> list[TuningKey]:
    if key.family == "map" and key.operation in _MAPS:
        return [replace(key, operation=name, dtype="") for name in _MAPS[key.operation]]
    source, _, rest = key.dtype.partition("_")
    result, _, role = rest.partition("_")
    if key.operation not in _FOLDS or source != result or result not in _TAGS:
        return [key]
    # For a minimum, a maximum, or a result of bools or float16, release 0.2 left a wider input's
    # dtype out of the key. So the record serves each input dtype that it could stand for.
    selects = key.operation.removesuffix("_of_gathered").endswith(("min", "max"))
    narrowing = [tag for tag, dtype in _TAGS.items() if not np.can_cast(dtype, _TAGS[result])]
    sources = [source, *(narrowing if selects or result in ("b8", "f16") else [])]
    return [replace(key, dtype="_".join(filter(None, (each, result, role)))) for each in sources]
