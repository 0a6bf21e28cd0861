"""Seeded random functions of arrays, for which the oracle is the same function undecorated.

Their numbers are small integers, so that no result depends on the order of adding.
"""

import math

import numpy as np

import accy
from tests.support import offsets_of

EXTENTS = [1, 2, 3, 4, 6, 7, 12, 40]
DTYPES = ["float32", "float32", "int32", "float64", "int64", "int8", "bool"]
LARGEST = 20_000  # Elements, in any array of a function.


class RandomProgram:
    """It is made by running its steps on NumPy arrays, so each step suits the shapes before it."""

    def __init__(self, seed, steps, extents=EXTENTS, cuts=True):
        self.random, self.extents, self.cuts = np.random.default_rng(seed), extents, cuts
        self.data = np.random.default_rng(seed)  # So that other sizes get the same steps.
        self.arguments, self.values, self.lines = {}, {}, []
        self._array(self._shape())
        while len(self.lines) < steps:
            self._add_step()
        results = {*self.random.choice([*self.values], 2), [*self.values][-1]}
        body = "".join(f"    {line}\n" for line in self.lines)
        self.source = (
            f"def function({', '.join(self.arguments)}):\n{body}"
            f"    return {', '.join(sorted(results))},\n"
        )
        exec(self.source, names := {"np": np, "accy": accy})
        self.function = names["function"]

    def _pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def _shape(self):
        return tuple(self._pick(self.extents) for _ in range(self._pick([1, 2, 2, 3])))

    def _argument(self, value):
        self.arguments[name := f"a{len(self.arguments)}"] = value
        return name

    def _array(self, shape):
        values = self.data.integers(-3, 4, shape).astype(self._pick(DTYPES))
        self.values[name := self._argument(values)] = values
        return name

    def _add_step(self):
        names = [*self.values]
        name = self._pick(names[-2:] * 3 + names)
        x = self.values[name]
        kinds = [self._arithmetic] * 3 + [self._view]
        if x.ndim and x.size:
            kinds += [self._gather, self._fold, self._by_segments] * 2 + [self._along]
            kinds += [self._cut] if self.cuts else []
        source = self._pick(kinds)(name, x)
        with np.errstate(all="ignore"):
            value = eval(source, {"np": np, "accy": accy, **self.arguments, **self.values})
        is_exact = np.isfinite(value).all() and np.abs(value.astype(float)).sum() < 2**22
        if is_exact and value.size <= LARGEST:
            self.values[result := f"v{len(self.lines)}"] = value
            self.lines.append(f"{result} = {source}")

    def _arithmetic(self, name, x):
        if x.dtype == bool:
            return self._pick([f"{name}.astype('int32')", f"np.where({name}, 2.0, -1)", f"~{name}"])
        others = [n for n, v in self.values.items() if v.dtype != bool and _broadcasts(x, v)]
        shape = [self._pick([n, n, 1]) for n in x.shape[self.random.integers(x.ndim + 1) :]]
        other = self._pick([*others[-3:], None, "2"]) or self._array(shape or [1])
        forms = "{} + {}", "{} * {}", "np.maximum({}, {})", "{} < {}", "abs({}) + {}"
        return self._pick([*forms, "np.where({0} > 0, {0}, {1})"]).format(name, other)

    def _view(self, name, x):
        items = [
            self._pick([":", ":", "::-1", "1:", "::2", ":-1", "None, :", *["0", "-1"][: 2 * n]])
            for n in x.shape
        ]
        divisors = [n for n in range(1, min(x.size, 50) + 1) if x.size % n == 0] or [1]
        order = self.random.permutation(x.ndim).tolist()
        return name + self._pick(
            [
                f"[{', '.join(items) or 'None'}]",
                *("[..., None]", ".T", f".transpose({order})"),
                f".reshape({(rows := self._pick(divisors))}, {x.size // rows})",
            ][x.ndim > 3 and 2 :]
        )

    def _gather(self, name, x):
        axis, shape = self.random.integers(x.ndim), self._shape()[: self._pick([1, 1, 2])]
        indices = self.data.integers(-x.shape[axis], x.shape[axis], shape)
        given = self._argument(indices.astype(self._pick(["int32", "int64"])))
        return f"{name}[{':, ' * axis}{given}]"

    def _fold(self, name, x):
        axes = tuple(k for k in range(x.ndim) if self.random.integers(2))
        axis, fold = self._pick([None, -1, axes]), self._pick(["sum", "sum", "max", "min", "any"])
        return f"{name}.{fold}(axis={axis}, keepdims={self._pick([False, True])})"

    def _by_segments(self, name, x):
        axis, count = self.random.integers(x.ndim), self._pick(self.extents)
        ids = self.data.integers(count, size=x.shape[axis])
        way = self._pick(["offsets", "ids", "segments"])
        if way == "ids":
            by = f"segment_ids={self._argument(ids)}"
            by += f", num_segments=len({self._argument(np.ones(count))})"
        elif way == "offsets":
            by = self._argument(offsets_of(np.bincount(ids, minlength=count)))
        else:
            by = self._argument(accy.segments(segment_ids=ids, num_segments=count))
        forms = ["sum({}, {}, axis={})", "max({}, {}, axis={}, fill=0)", "argmin({}, {}, axis={})"]
        if way != "ids":
            forms += ["cumsum({}, {}, axis={})", "sort({}, {}, axis={})"]
        calls = [f"accy.segment_{self._pick(forms).format(name, by, axis)}" for _ in range(2)]
        are_alike = len({"cumsum" in each or "sort" in each for each in calls}) == 1
        return f"np.maximum({calls[0]}, {calls[1]})" if are_alike else calls[0]

    def _along(self, name, x):
        forms = "cumsum({}, {})", "cummax({}, {}, reverse=True)", "sort({}, {})", "argsort({}, {})"
        longer = "cumulative_sum({}, axis={}, include_initial=True)"
        return "accy." + self._pick([*forms, longer]).format(name, self.random.integers(x.ndim))

    def _cut(self, name, x):
        forms = "{0}[{0} > 0]", "np.roll({0}, 1)", "{0} * (2 if {0}.max() > 1 else 3)"
        return self._pick(forms).format(name)


def _broadcasts(x, y):
    pairs = [*zip(x.shape[::-1], y.shape[::-1], strict=False)]
    fits = all(a == b or 1 in (a, b) for a, b in pairs)
    return fits and math.prod(np.broadcast_shapes(x.shape, y.shape)) <= LARGEST
