"""Each function under JAX's transformations, against the same in plain JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import accy
import accy.jax as aj
from tests.jax.cases import BY_IDS, CASES, IDS, OFFSETS, arrays, assert_close, quick, reduced


def loss_of(function):
    return lambda *given: jnp.sin(1.0 * jax.tree.leaves(function(*given))[0]).sum()


def test_every_function_has_a_case():
    assert {*CASES} == {*aj.__all__} - {"Segments", "segments", "fuse"}


def test_it_has_the_functions_of_accy_torch():
    assert {*aj.__all__} == {*accy.torch.__all__} - {"geometric", "scatter"}


@pytest.mark.parametrize("name", CASES)
def test_values(name, x64):
    ours, oracle = CASES[name]
    assert_close(ours(*arrays(0)), jax.jit(oracle)(*arrays(0)))


@pytest.mark.parametrize("name", quick("segment_max", "cumprod", "sort", "top_k", "segment_shift"))
def test_values_and_derivatives_for_a_batch(name, x64):
    def transformed(function):
        def of_one(x, w):
            y, tangent = jax.jvp(function, (x, w), (w, x))
            inexact = [each for each in jax.tree.leaves(tangent) if each.dtype == x.dtype]
            return y, inexact, jax.grad(loss_of(function), (0, 1))(x, w)

        return jax.jit(jax.vmap(of_one))(*arrays(0, 2))

    ours, oracle = CASES[name]
    assert_close(transformed(ours), transformed(oracle))


@pytest.mark.parametrize("name", quick("segment_softmax"))
def test_second_derivatives(name, x64):
    ours, oracle = map(loss_of, CASES[name])
    x, w = arrays(1)
    right = jax.jit(jax.hessian(oracle))(x, w)
    orders = jax.hessian(ours), jax.jacrev(jax.grad(ours)), jax.jacrev(jax.jacfwd(ours))
    assert_close(jax.jit(lambda: [each(x, w) for each in orders])(), [right] * 3)


def test_inside_checkpoint_scan_and_cond(x64):
    def loss(function, x, w):
        def turn(h, k):
            layer = jax.checkpoint(lambda h: jnp.tanh(function(h, w) * w))
            return jax.lax.cond(k != 1, layer, jnp.sin, h), None

        return jax.lax.scan(turn, x, jnp.arange(3))[0].sum()

    ours, right = (
        jax.jit(jax.grad(loss, (1, 2)), static_argnums=0)(each, *arrays(2))
        for each in CASES["segment_softmax"]
    )
    assert_close(ours, right)


def test_a_linear_function_has_a_transpose_and_no_other_has(x64):
    x, w = arrays(3)
    ours, right = (
        jax.linear_transpose(lambda x, f=each: f(x, w), x)(x[:3]) for each in CASES["segment_sum"]
    )
    assert_close(ours, right)
    with pytest.raises(NotImplementedError, match=r"not linear.*use jax\.vjp"):
        jax.linear_transpose(lambda x: aj.segment_softmax(x, OFFSETS), x)(x)


def test_a_batch_of_forward_derivatives_has_a_transpose(x64):
    def transposed(function):
        tangents = jax.vmap(jax.linearize(lambda x: function(x, w), x)[1])
        return jax.linear_transpose(tangents, batch)(batch)

    (x, w), (batch, _) = arrays(7), arrays(8, 2)
    assert_close(
        *(jax.jit(transposed, static_argnums=0)(each) for each in CASES["segment_softmax"])
    )


def test_complex_gradients_follow_jaxs_convention(x64):
    x, w = arrays(4)

    def gradient(sums):
        return jax.jit(jax.grad(lambda z: (sums(z) ** 2).imag.sum()))(x + 1j * w)

    assert_close(
        gradient(lambda z: aj.segment_sum(z, **BY_IDS, weights=w * (1 + 2j))),
        gradient(lambda z: reduced(jnp.sum, z * w * (1 + 2j))),
    )


def test_each_example_may_have_its_own_ids_or_offsets(x64):
    x, _ = arrays(5)
    ids = np.array([[0, 0, 0, 1, 1, 2, 2], [0, 2, 2, 2, 2, 2, 2]])
    offsets = np.array([OFFSETS, [0, 1, 1, 7]])

    def transformed(sums, groups):
        return jax.jit(jax.vmap(jax.value_and_grad(loss_of(sums)), (None, 0)))(x, groups)

    right = transformed(lambda x, own: jax.ops.segment_sum(x, own, 3), ids)
    by_ids = transformed(lambda x, own: aj.segment_sum(x, segment_ids=own, num_segments=3), ids)
    assert_close([by_ids, transformed(aj.segment_sum, offsets)], [right] * 2)


@pytest.mark.parametrize("name", ["segment_sum", "segment_prod", "segment_min", "segment_max"])
def test_stray_ids_and_empty_segments_are_as_in_jax_ops(name):
    x, ids = np.int32([5, 1, 7, 2, 3, 4]), np.int32([0, 4, 3, -1, 3, -9])
    ours = getattr(aj, name)(x, segment_ids=ids, num_segments=4)
    np.testing.assert_array_equal(ours, getattr(jax.ops, name)(x, ids, 4), strict=True)


@pytest.mark.parametrize("wide", [False, True])
def test_dtypes_follow_the_setting_for_64_bits(wide):
    bits = 64 if wide else 32
    with jax.enable_x64(wide):
        counts, x = np.int16([1, 2, 3]), np.float32([1, 2, 3])
        results = aj.cumsum(counts), aj.argsort(x), aj.segment_mean(counts, [0, 3])
        assert [each.dtype for each in results] == [f"int{bits}", f"int{bits}", f"float{bits}"]
        assert aj.cumsum(x.astype(np.float64)).dtype == f"float{bits}"
        assert jax.jit(aj.linear_scan)(0.5, x).dtype == np.float32  # The number is weakly typed.


def test_bfloat16_is_added_in_float32():
    ones = jnp.ones(512, jnp.bfloat16)
    total, gradient = jax.value_and_grad(lambda x: aj.segment_sum(x, [0, 512])[0])(ones)
    assert (total.dtype, total, gradient.dtype) == (jnp.bfloat16, 512, jnp.bfloat16)
    assert aj.cumsum(ones, dtype=jnp.float32)[-2] == 511


def test_arrays_with_no_elements():
    sums = jax.jit(lambda x: aj.segment_sum(x, segment_ids=np.int32([]), num_segments=2))
    assert sums(np.ones(0)).tolist() == [0, 0]
    assert jax.jit(jax.grad(lambda x: sums(x).sum()))(np.ones(0)).shape == (0,)
    assert jax.vmap(aj.cumsum)(np.ones((0, 3))).shape == (0, 3)


def test_a_size_comes_only_from_an_array_that_is_not_traced():
    ids, x = jnp.array(IDS), np.ones(7)
    assert jax.jit(lambda x: aj.segment_sum(x, segment_ids=ids))(x).tolist() == [2, 2, 2]
    with pytest.raises(TypeError, match=r"accy\.jax\.segment_sum: .* pass num_segments"):
        jax.jit(aj.segment_sum)(x, segment_ids=ids)
    assert len(aj.segment_sum(x, segment_ids=ids, num_segments=ids.max())) == 2
    with pytest.raises(TypeError, match=r"num_segments is traced.*static_argnames"):
        jax.jit(aj.segment_sum)(x, segment_ids=ids, num_segments=3)


def test_checks_raise_even_if_only_the_gradient_is_run():
    x = np.ones(7, np.float32)
    with pytest.raises(ValueError, match=r"accy\.jax\.segment_sum: segment_ids\[2\] is -1"):
        aj.segment_sum(x, **BY_IDS, mode="raise")
    gradient = jax.jit(jax.grad(lambda x, offsets: aj.segment_sum(x, offsets).sum()))
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"offsets\[2\] is 2"):
        gradient(x, np.array([0, 5, 2, 7])).block_until_ready()


def test_segments_that_overlap_have_no_derivative():
    def total(x, offsets):
        return aj.segment_sum(x, offsets, mode="clip").sum()

    assert total(np.ones(3), [0, 2, 1, 3]) == 4
    assert jax.grad(total)(np.ones(3), [1, 9]).tolist() == [0, 1, 1]
    with pytest.raises(ValueError, match="offsets that decrease have no derivative"):
        jax.grad(total)(np.ones(3), [0, 2, 1, 3])


def test_an_operator_that_captures_a_tracer_is_refused():
    def total(factor):
        return aj.scan(accy.Operator(lambda a, b: a + b + factor * a * b, 0), np.ones(3)).sum()

    with pytest.raises(TypeError):
        jax.grad(total)(2.0)
