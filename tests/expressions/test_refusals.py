"""What cannot be compiled is a TypeError that names it, and the way out."""

import math
import re

import numpy as np
import pytest

import accy

TABLE = np.arange(3.0)


def in_place(x):
    x += 1
    return x


def assigning(x):
    x[0] = 1
    return x


REFUSED = {
    "if": (lambda x: x if x > 0 else -x, "`if`.*numpy.where"),
    "and": (lambda x: x > 0 and x < 1, r"and, or.*& \|"),
    "Python's max": (lambda x: max(x, 0), "min or max.*numpy.maximum"),
    "another ufunc": (np.cbrt, "numpy.cbrt.*write it with.*tanh"),
    "divmod": (lambda x: divmod(x, 2), "numpy.divmod.*// %"),
    "matmul": (lambda x: x @ x, "numpy.matmul.*write it with"),
    "another function": (np.nan_to_num, "numpy.nan_to_num.*minimum, maximum"),
    "where of one argument": (lambda x: np.where(x), r"numpy.where.*\(condition, x, y\)"),
    "a ufunc's method": (np.add.reduce, "numpy.add.reduce.*write it with"),
    "a ufunc's option": (lambda x: np.add(x, 1, dtype="float32"), "dtype=.*astype"),
    "a method": (lambda x: x.sum(), r"\.sum.*write it with"),
    "an attribute": (lambda x: x / x.size, r"\.size.*write it with"),
    "len": (lambda x: x / len(x), r"len\(\).*pass"),
    "indexing": (lambda x: x[0], "indexing.*pass more arrays"),
    "assigning": (assigning, "in place.*numpy.where"),
    "in place": (in_place, r"\+=.*x = x \+ y"),
    "float": (float, r"float\(\).*astype"),
    "round": (round, r"round\(\).*astype"),
    "math": (math.exp, "math module.*NumPy's functions"),
    "a scalar type": (np.float32, "astype"),
    "asarray": (np.asarray, "NumPy array.*astype"),
    "astype to text": (lambda x: x.astype("U3"), "U3.*type of number"),
    "a captured array": (lambda x: x + TABLE, "captured.*ndarray.*as an argument"),
    "a captured array on the left": (lambda x: TABLE * x, "captured.*ndarray.*as an argument"),
    "a captured array in where": (lambda x: np.where(TABLE, x, 0), "captured.*as an argument"),
    "a captured list": (lambda x: x + [1, 2, 3], "captured.*list"),  # noqa: RUF005
    "a returned array": (lambda x: TABLE, "returned ndarray"),
    "no result": (lambda x: None, "returned NoneType"),
}


ALSO_BY_FUSE = ["assigning", "in place", "astype to text"]
ALSO_BY_FUSE += [name for name in REFUSED if name.startswith("a captured array")]


@pytest.mark.parametrize(("function", "message"), REFUSED.values(), ids=REFUSED)
def test_an_operator_refuses(function, message):
    with pytest.raises(TypeError, match=f"^accy.scan: .*{message}"):
        accy.scan(accy.Operator(lambda a, b: function(b), 0), TABLE)


@pytest.mark.parametrize("name", REFUSED)
def test_fuse_refuses_only_a_few_and_does_the_rest_as_numpy_does(name):
    function, message = REFUSED[name]
    if name in ALSO_BY_FUSE:
        with pytest.raises(TypeError, match=f"^accy.fuse: .*{message}"):
            accy.fuse(function)(TABLE)
        return
    try:
        expected = function(TABLE)
    except (TypeError, ValueError) as error:
        with pytest.raises(type(error), match=re.escape(str(error))):
            accy.fuse(function)(TABLE)
    else:
        np.testing.assert_equal(accy.fuse(function)(TABLE), expected)


def test_a_captured_resident_array(vulkan):
    table = accy.asarray(TABLE, vulkan)
    for function in (lambda x: x + table, lambda x: table + x):
        with pytest.raises(TypeError, match=r"^accy.fuse: a captured.*VulkanArray.*as an argument"):
            accy.fuse(function)(table)


@pytest.mark.parametrize(
    "use", [lambda x, kept: x + kept, lambda x, kept: np.where(x, 1, -kept), lambda x, kept: kept]
)
def test_a_value_that_was_kept_from_another_call(use):
    kept = []
    accy.fuse(lambda x: kept.append(x) or x)(TABLE)
    with pytest.raises(TypeError, match="kept from another call"):
        accy.fuse(lambda x: use(x, kept[0]))(TABLE)
    with pytest.raises(TypeError, match="kept from another call"):
        accy.scan(accy.Operator(lambda a, b: use(b, kept[0]), 0), TABLE)


def test_what_is_no_function():
    with pytest.raises(TypeError, match=r"^accy.fuse: function must be callable"):
        accy.fuse("x + 1")


def test_dtypes_that_an_operation_does_not_take():
    with pytest.raises(TypeError, match=r"^accy.fuse: .*bitwise_and"):
        accy.fuse(lambda x: x & 1)(TABLE)
    with pytest.raises(TypeError, match=r"^accy.fuse: .*boolean subtract"):
        accy.fuse(lambda x: x - x)(TABLE > 0)


@pytest.mark.parametrize("dtype", ["complex64", "longdouble"])
def test_arithmetic_that_only_the_cpu_has(gpu, dtype):
    fused, x = accy.fuse(lambda x: x * x), TABLE.astype(dtype)
    np.testing.assert_array_equal(fused(x), x * x, strict=True)
    with pytest.raises(TypeError, match=r"^accy.fuse: .*device='cpu'"):
        fused(x, device=gpu)
    with pytest.raises(TypeError, match=r"^accy.scan: .*device='cpu'"):
        accy.scan(accy.Operator(np.multiply, 1), x, device=gpu)
