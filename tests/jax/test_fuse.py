"""Fused functions, against the same functions in plain JAX."""

import tracemalloc
from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import accy
import accy.jax as aj
from tests.contract.programs import RandomProgram
from tests.jax.cases import IDS, INDICES, arrays, assert_close


def _softmax(x, *, segment_ids, num_segments):
    powers = jnp.exp(x)
    return powers / jax.ops.segment_sum(powers, segment_ids, num_segments)[segment_ids]


BY = {"segment_ids": IDS % 3, "num_segments": 3}
PLAIN = SimpleNamespace(segment_sum=jax.ops.segment_sum, segment_softmax=_softmax)


def fused_and_plain(source):
    """In the source, `np` and `accy` are JAX's own for the plain function."""
    names = {"jax": jax, "jnp": jnp, "BY": BY}
    fused = aj.fuse(eval(source, {"np": np, "accy": accy, **names}))
    return fused, eval(source, {"np": jnp, "accy": PLAIN, **names})


def with_gradients(function, x, w, *others):
    y, backwards = jax.vjp(lambda x, w: function(x, w, *others), x, w)
    return y, backwards(jax.tree.map(jnp.cos, y))


def primitives_of(function, *given):
    return [each.primitive.name for each in jax.make_jaxpr(function)(*given).eqns]


WHOLLY_FUSED = [
    "accy.segment_sum(accy.segment_softmax((x[i] * w).sum(-1) / 2**0.5, **BY)[:, None] * x, **BY)",
    "np.where(x > 1, np.logaddexp(x, 2 * w), -x).T.reshape(2, 7, 1)[:, ::-2].mean(axis=1)",
    "np.clip(x, 0.7, None) ** i[:, None] // 0.3 + np.cumsum(np.sort(x, 0), 0)",
    "jnp.sum(jax.nn.leaky_relu(jnp.tanh(x[i] - 1)) * jax.lax.exp(w[i]), -1, keepdims=True)",
]
PARTLY_FUSED = [
    "accy.segment_sum(np.tanh(jax.nn.relu(x @ w.T - 2)[i]), **BY) @ w",
    "np.linalg.norm(x[i], axis=1) + np.concatenate([x, w * 2]).std() + np.add.reduce(x[i], 1)",
    "(x * 2).at[i].add(w[i]) + jax.lax.stop_gradient(x[i]) * x",
    "jax.lax.scan(lambda h, row: (jnp.sin(h * row + w[i][0]),) * 2, x[0] * 2, x[i])[1]",
    "jax.grad(jax.checkpoint(lambda h: (accy.segment_sum(h * w[i], **BY) ** 3).sum()))(x * 2)",
    "jax.vmap(lambda column: accy.segment_sum(column[i] * w[:, 0], **BY), 1)(x + 1)",
    "abs(accy.segment_sum(x[i] * (w + 1j), **BY))",
]


@pytest.mark.parametrize("body", WHOLLY_FUSED + PARTLY_FUSED)
def test_values_and_gradients(body, x64):
    fused, plain = fused_and_plain(f"lambda x, w, i: {body}")
    given = *arrays(0), INDICES
    run = jax.jit(with_gradients, static_argnums=0)
    assert_close(run(fused, *given), run(plain, *given))
    assert (primitives_of(fused, *given) == ["accy"]) == (body in WHOLLY_FUSED)


def test_captured_tracers_and_arrays_get_gradients_and_are_fused(x64):
    def ours(x, w):
        return aj.fuse(lambda x: accy.segment_sum(w * x[INDICES] + np.ones(2), **BY))(x)

    def plain(x, w):
        return jax.ops.segment_sum(w * x[INDICES] + 1, **BY)

    def indexing_a_captured_array(x, w):
        return aj.fuse(lambda i: accy.segment_sum(w * x[i] + 1, **BY))(INDICES)

    x, w = map(jnp.asarray, arrays(1))
    run = jax.jit(with_gradients, static_argnums=0)
    assert_close([run(ours, x, w), run(indexing_a_captured_array, x, w)], [run(plain, x, w)] * 2)
    assert primitives_of(ours, x, w) == ["accy"]


def test_a_large_convolution_and_its_gradient_store_no_gathered_rows():
    random, edges, features = np.random.default_rng(2), 20_000, 64
    x, w = random.normal(size=(500, features)), random.normal(size=(edges, 1))
    ends = random.integers(500, size=(2, edges))
    fused, plain = fused_and_plain(
        "lambda x, w, i, j: accy.segment_sum(w * x[i] / 40, segment_ids=j, num_segments=500)"
    )
    run = jax.jit(with_gradients, static_argnums=0)
    with jax.enable_x64():
        right = run(plain, x, w, *ends)
    assert_close(run(fused, x, w, *ends), right, 1e-5)
    assert primitives_of(fused, x, w, *ends) == ["accy"]
    tracemalloc.start()  # It sees NumPy's allocations, and so accy's.
    jax.block_until_ready(run(fused, x, w, *ends))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < edges * features  # That is a quarter of the gathered rows.


def test_a_custom_derivative_is_kept():
    twice = jax.custom_vjp(lambda x: x)
    twice.defvjp(lambda x: (x, None), lambda _, g: (2 * g,))
    assert jax.grad(aj.fuse(lambda x: twice(3 * x).sum()))(np.ones(2)).tolist() == [6, 6]


def test_values_may_decide_steps_and_sizes_only_where_jax_has_them():
    @aj.fuse
    def halved(x):
        while x.max() > 1:
            x /= 2
        return x[x > 0.3].sum()

    x = np.float32([1, 3, 4])
    value, gradient = jax.value_and_grad(halved)(x)
    assert (value, gradient.tolist()) == (1.75, [0, 0.25, 0.25])
    with pytest.raises(jax.errors.TracerBoolConversionError):
        jax.jit(halved)(x)


def test_a_cut_does_no_earlier_work_again():
    @aj.fuse
    def turns(x):
        for _ in range(3):
            x = accy.cumsum(x)
            jax.lax.erf(x[0])
        return x

    equations = jax.make_jaxpr(turns)(np.ones(4)).eqns
    steps = [each.params["step"] for each in equations if each.primitive.name == "accy"]
    assert [len({*step.results}) for step in steps] == [2, 2, 2]


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        ("np.asarray(x * 2).sum()", jax.errors.TracerArrayConversionError, "__array__"),
        ("np.busday_count(x, x)", TypeError, "is not in jax.numpy"),
        ("accy.unique(x).sum()", NotImplementedError, "sizes are static"),
        ("accy.cumsum(x, out=x)", TypeError, "there is no out="),
        ("x[jnp.array([3])].sum()", IndexError, r"indices\[0\] is 3"),
    ],
)
def test_what_is_refused(body, error, message):
    with pytest.raises(error, match=message):
        jax.grad(fused_and_plain(f"lambda x: {body}")[0])(np.ones(3))


def test_pytrees_other_arguments_and_inner_fused_functions():
    inner, innermost = aj.fuse(lambda x: np.square(x)), accy.fuse(lambda x: x + 1)

    @aj.fuse
    def outer(params, offsets, *, scaled):
        y = accy.segment_sum(inner(innermost(params["x"])), offsets)
        return {"y": y * params["by"] if scaled else y, "same": params["x"], "count": len(y)}

    params = {"x": jnp.array([1.0, 2.0]), "by": 0.5}
    made = outer(params, [0, 2], scaled=True)
    assert (made["y"].tolist(), made["same"].tolist(), made["count"]) == ([6.5], [1, 2], 1)
    assert primitives_of(lambda x: outer({"x": x}, [0, 2], scaled=False), params["x"]) == ["accy"]


@pytest.mark.parametrize("wide", [False, True])
def test_dtypes_are_jaxs(wide):
    fused, plain = fused_and_plain(
        "lambda x, k, h, a: (x / k, np.sqrt(k), k * a, x * a, h * 2, h + x, k.sum(), (k > 1) + 1)"
    )
    given = np.float32([1, 2]), np.int16([3, 4]), jnp.ones(2, jnp.bfloat16), 0.5
    with jax.enable_x64(wide):
        ours, right = jax.jit(fused)(*given), jax.jit(plain)(*given)
    assert [each.dtype for each in ours] == [each.dtype for each in right]
    assert_close(ours, jax.tree.map(partial(np.asarray, dtype=float), right), 1e-6)


class Differentiable(RandomProgram):
    """Its floats are all different, so that no derivative is taken at a tie between elements."""

    def _array(self, shape):
        values = self.data.normal(size=shape)
        self.values[name := self._argument(values)] = values
        return name

    def _by_segments(self, name, x):
        count = self._pick(self.extents)
        ids = self._argument(self.data.permutation(len(x)) % (count + 1) - 1)
        form = self._pick(
            ["accy.segment_sum({} * 0.5, {})", "np.exp(accy.segment_max({}, {}) / 9)"]
        )
        return form.format(f"({name} + 0.0)", f"segment_ids={ids}, num_segments={count}")

    def _along(self, name, x):
        forms = (
            "np.cumsum({0}, {1})",
            "np.sort({0}, {1})",
            "np.roll({0}, 1, {1})",
            "np.sin({0} * 0.5)",
        )
        return self._pick(forms).format(name, self.random.integers(x.ndim))


def _dropping(name):
    def reduce(x, *, segment_ids, num_segments):
        if isinstance(x, jax.Array):
            return getattr(jax.ops, name)(x, segment_ids, num_segments)
        given = {"segment_ids": segment_ids, "num_segments": num_segments}
        return getattr(accy, name)(x, **given, mode="drop")

    return reduce


@pytest.mark.parametrize(
    "seed",
    [pytest.param(k, marks=() if k in (0, 2, 3, 4) else pytest.mark.full) for k in range(60)],
)
def test_random_programs(seed, x64, monkeypatch):
    in_jax = SimpleNamespace(**{name: _dropping(name) for name in ("segment_sum", "segment_max")})
    monkeypatch.setattr("tests.contract.programs.accy", in_jax)
    program = Differentiable(seed, 7, extents=[1, 2, 3, 5], cuts=False)
    exec(program.source, ours := {"np": np, "accy": accy})
    exec(program.source, plain := {"np": jnp, "accy": in_jax})
    floats = {k: each for k, each in program.arguments.items() if each.dtype == float}

    def transformed(function):
        def loss(floats, others):
            results = function(**floats, **others)
            return sum(jnp.sin(1.0 * each).sum() for each in results), results

        def of_one(floats, others):
            along = jax.jvp(lambda own: loss(own, others)[0], [floats], [floats])
            return jax.grad(loss, has_aux=True)(floats, others), along

        batch = {k: np.stack([each, 0.7 - each]) for k, each in floats.items()}
        others = {k: each for k, each in program.arguments.items() if k not in floats}
        return jax.jit(jax.vmap(of_one, (0, None)))(batch, others)

    print(program.source)
    assert_close(transformed(aj.fuse(ours["function"])), transformed(plain["function"]), 1e-9)


def test_a_scan_as_a_method_has_the_dtype_that_jax_gives():
    x = jnp.int8([100, 20, 3])
    ours, plain = aj.fuse(lambda x: x.cumsum(0))(x), x.cumsum(0)
    assert (ours.dtype, ours.tolist()) == (plain.dtype, plain.tolist())
