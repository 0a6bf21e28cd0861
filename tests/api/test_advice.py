"""Advice must work. Each row has a mistake, the way out that its error shows, that way taken, and
the right result. The rows are source text, so that one reads as a user's session would.
"""

import ast
import pickle
import re
import traceback
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
import xarray as xr

import accy
from accy import pipelines
from accy.arguments import tensors
from accy.cli import main
from accy.operations.declaration import OPERATIONS
from tests.api.test_dlpack import OnGpu, OnHost
from tests.emulator import cupy
from tests.support import ROOT

SETTING = """
x, m, z = np.float32([1, 2, 4]), np.float32([[1, 2], [4, 8]]), np.complex64([2 + 1j, 1])
v, vm, vz = (accy.asarray(each, "vulkan") for each in (x, m, z))
c = accy.asarray(x, "cuda")
days = np.array([2**53, 2**53 + 1], "datetime64[ns]")
gaps, sliced = np.array([0, "NaT", 2], "timedelta64[D]"), pa.array([[1.0, 2], [], [4], [8]])[2:]
add, pair = accy.Operator(np.add, 0), accy.Operator(lambda a, b: (a[0] + b[0], a[1] + b[1]), (0, 0))
sums = lambda offsets, **more: accy.segment_sum(x, offsets, **more)
by = lambda ids, **more: accy.segment_sum(x, segment_ids=ids, **more)
on = lambda array: accy.asarray(array, "vulkan")
f = lambda function, *more: accy.fuse(function)(x, *more)

def doubling(dtype, language="glsl", count="n"):
    body = f"if (I < {count}) y[I] = x[I] + x[I];"
    code = {"glsl": "void main() { %s }", "cuda": "KERNEL { %s }"}[language] % body
    code = code.replace("I", "THREAD" if language == "glsl" else "threadIdx.x")
    buffers, shape = {"x": (dtype, "read"), "y": (dtype, "write")}, {"groups": 1, "threads": 32}
    kernel = pipelines.register_kernel(
        "t", buffers=buffers, scalars={count: "uint32"}, **shape, **{language: code}
    )
    build = pipelines.Builder()
    n = build.scalar()
    build.stage(kernel, [build.operand(dtype, n), build.result(dtype, n)], [n])
    return build.finish("p")

def sharded(**options):
    mesh, rows = jax.sharding.Mesh(jax.devices()[:1], "rows"), jax.P("rows")
    sums = jax.shard_map(accy.jax.cumsum, mesh=mesh, in_specs=rows, out_specs=rows, **options)
    return jax.jit(jax.grad(lambda x: sums(x).sum()))(x)

def behind_its_back(t, copied):
    def function():
        waiting, changed = t * 2 + 1, t.clone() if copied else t
        with torch._C.DisableTorchFunction():
            changed.zero_()
        return waiting
    return accy.torch.fuse(function)()

def exported(format):
    assert main(["export", "cumsum", "--format", format, "--out", str(folder / format)]) == 0
    return pipelines.load(folder / format)

def summing(in_place=False):
    build = pipelines.Builder()
    given, offsets = build.operand("float32", 3), build.operand("int64", 2)
    build.segment_sum(given, offsets, given if in_place else build.result("float32", 1))
    return build.finish("p")
"""

# fmt: off
ROWS = [
    # Other libraries' arrays.
    ("accy.cumsum(t := torch.ones(2, requires_grad=True))", "x.detach()", "accy.cumsum(t.detach())", [1, 2]),
    ("accy.fuse(lambda t: 2 * t)(t := torch.ones(2, requires_grad=True))", "with PyTorch's operations", "torch.autograd.grad((2 * t).sum(), t)[0]", [2, 2]),
    ("accy.cummax(t := torch.ones(1, requires_grad=True))", "use accy.torch.cummax", "torch.autograd.grad(accy.torch.cummax(t, 0).sum(), t)[0]", [1]),
    ("behind_its_back(torch.ones(2), False)", "change a clone()", "behind_its_back(torch.ones(2), True)", [3, 3]),
    ("accy.cumsum(t := torch.ones(2).bfloat16())", "convert it to float32", "accy.cumsum(t.float())", [1, 2]),
    ("accy.cumsum(t := torch.ones(2).to_sparse())", "x.to_dense()", "accy.cumsum(t.to_dense())", [1, 2]),
    ("accy.cumsum(z, out=torch.tensor(z).conj())", "torch.empty((2,), dtype=torch.complex64)", "accy.cumsum(z, out=torch.empty((2,), dtype=torch.complex64))", [2 + 1j, 3 + 1j]),
    ("accy.cumsum(torch._subclasses.FakeTensorMode().from_tensor(t := torch.ones(2)))", "a real tensor", "accy.cumsum(t)", [1, 2]),
    ("torch.jit.trace(lambda t: accy.cumsum(t), t := torch.ones(2))", "outside the traced", "accy.cumsum(t)", [1, 2]),
    ("accy.cumsum(torch.ones(2, device='meta'))", "in memory", "accy.cumsum(torch.ones(2))", [1, 2]),
    ("accy.cumsum(OnHost(x, __dlpack_device__=lambda: (8, 0)))", "copy it to the CPU", "accy.cumsum(OnHost(x))", [1, 3, 7]),
    ("accy.cumsum(a := pa.array([1, None]))", "pass skipna=True", "accy.cumsum(a, skipna=True)", [1, 1]),
    ("f(lambda x, a: accy.cumsum(2 * a), a := pa.array([1, None]))", "pass skipna=True", "f(lambda x, a: accy.cumsum(2 * a, skipna=True), a)", [2, 2]),
    ("accy.cumsum(a := pa.array([True, None]))", "pass skipna=True", "accy.cumsum(a, skipna=True)", [1, 1]),
    ("accy.cumsum(a := np.ma.array(x, mask=[0, 1, 0]))", "pass skipna=True", "accy.cumsum(a, skipna=True)", [1, 1, 5]),
    ("accy.cumsum([[1], [2, 4]])", "one flat array, with offsets", "accy.segment_cumsum([1, 2, 4], [0, 1, 3])", [1, 2, 6]),
    ("accy.cumsum(s := {5})", "an array or a list", "accy.cumsum(list(s))", [5]),
    ("accy.cummax(s := [2**53 + 1, 0.5])", "np.asarray(x).astype(np.float64)", "accy.cummax(np.asarray(s).astype(np.float64))", [2**53, 2**53]),
    ("accy.max(t := pa.table({'n': [1], 'day': days[:1]}))", "each dtype apart", "accy.max(t['n'])", 1),
    ("accy.vecdot(p := pd.Series([1, 2]), q := pd.Series([10, 1], [1, 0]))", "y.loc[x.index]", "accy.vecdot(p, q.loc[p.index])", 21),
    ("accy.fuse(np.subtract)(p := xr.DataArray(m), p.T)", "xarray.broadcast", "accy.fuse(np.subtract)(*xr.broadcast(p, p.T))", [[0, 0], [0, 0]]),
    ("accy.cumsum(s := accy.asarray(x.byteswap(), 'cuda').view('>f4'))", "x.get()", "accy.cumsum(s.get())", [1, 3, 7]),
    # Dtypes.
    ("accy.cumsum(days)", "np.asarray(x).astype(np.int64)", "accy.cumsum(np.asarray(days).astype(np.int64))", [2**53, 2**54 + 1]),
    ("accy.segment_var(gaps, [0, 3])", "if it has a NaT, pass np.asarray(x) / np.timedelta64(1, 'D')", "accy.segment_var(np.asarray(gaps) / np.timedelta64(1, 'D'), [0, 3])", [np.nan]),
    ("accy.cumsum(d := np.datetime64('1970-01-02') + gaps)", "(np.asarray(x) - np.datetime64(0, 'D')) / np.timedelta64(1, 'D')", "accy.cumsum((np.asarray(d) - np.datetime64(0, 'D')) / np.timedelta64(1, 'D'))", [1, np.nan, np.nan]),
    ("accy.max(s := np.array([2**53 + 1], object))", "integers with np.asarray(x).astype(np.int64)", "accy.max(np.asarray(s).astype(np.int64))", 2**53 + 1),
    ("accy.transpose(days, device='vulkan')", "Only if it has none, count its units", "accy.transpose(days.astype(np.int64), device='vulkan')", [2**53, 2**53 + 1]),
    ("accy.flatnonzero(s := pd.Series([None, True, np.nan]))", "np.asarray(mask) == True", "accy.flatnonzero(np.asarray(s) == True)", [1]),
    ("accy.flatnonzero(a := pa.array([None, None]))", "count a null as false", "accy.flatnonzero(a.cast('bool').fill_null(False))", []),
    ("accy.cumsum(s := ['1', '2.5'])", "np.asarray(x).astype(np.float64)", "accy.cumsum(np.asarray(s).astype(np.float64))", [1, 3.5]),
    ("accy.cumsum(s := np.ones(2, 'i4,i4'))", "x['f0']", "accy.cumsum(s['f0'])", [1, 2]),
    ("sums(o := [0.0, 3.0])", "accy.to_numpy(offsets).astype(np.int64)", "sums(accy.to_numpy(o).astype(np.int64))", [7]),
    ("accy.take(v, v)", "accy.to_numpy(indices).astype(np.int64)", "accy.take(v, accy.to_numpy(v).astype(np.int64), mode='clip')", [2, 4, 4]),
    ("accy.take(x, x > 1)", "accy.flatnonzero(indices)", "accy.take(x, accy.flatnonzero(x > 1))", [2, 4]),
    ("by(s := ['b', 'a', 'b'])", "np.unique(segment_ids, return_inverse=True)[1]", "by(np.unique(s, return_inverse=True)[1])", [2, 5]),
    ("by(i := [0, np.nan, 1])", "np.nan_to_num(accy.to_numpy(segment_ids), nan=-1).astype(np.int64) with mode='drop'", "by(np.nan_to_num(accy.to_numpy(i), nan=-1).astype(np.int64), mode='drop')", [1, 4]),
    ("by(i := [0.25, 0.5, 0.25])", "a fraction, number them, with np.unique(", "by(np.unique(i, return_inverse=True)[1])", [5, 2]),
    ("accy.cumsum(x, where=[1, None, 1])", "such as np.asarray(where) == 1", "accy.cumsum(x, where=np.asarray([1, None, 1]) == 1)", [1, 1, 5]),
    ("accy.cumsum(m.reshape(4, 1), 0, where=x[[0, 1, 2, 0]] > 1)", "[:, None]", "accy.cumsum(m.reshape(4, 1), 0, where=(x[[0, 1, 2, 0]] > 1)[:, None])", [[0], [2], [6], [6]]),
    ("accy.segment_sum(m, [0, 2], where=x[:2] > 1)", "where.reshape((2, 1))", "accy.segment_sum(m, [0, 2], where=(x[:2] > 1).reshape((2, 1)))", [[4, 8]]),
    ("accy.cumsum(gaps[::2], dtype='m8[h]')", "convert x with astype", "accy.cumsum(gaps[::2].astype('m8[h]')).astype(int)", [0, 48]),
    ("accy.cumsum(gaps[::2], initial=np.timedelta64(1, 'h'))", "use a unit that can", "accy.cumsum(gaps[::2].astype('m8[h]'), initial=np.timedelta64(1, 'h')).astype(int)", [1, 49]),
    ("accy.cumsum(gaps[None, ::2], 1, initial=(h := np.array([24], 'm8[h]')))", "convert it with astype", "accy.cumsum(gaps[None, ::2], 1, initial=h.astype(gaps.dtype)).astype(int)", [[1, 3]]),
    ("accy.where(x > 1, gaps, 0)", "np.timedelta64('NaT') for no value", "np.isnat(accy.where(x > 1, gaps, np.timedelta64('NaT')))", [True, True, False]),
    ("accy.take(x, [3], fill=7)", "pass mode='fill'", "accy.take(x, [3], fill=7, mode='fill')", [7]),
    ("accy.searchsorted(x[::-1], [3], sorter=[0])", "pass accy.argsort(a)", "accy.searchsorted(x[::-1], [3], sorter=accy.argsort(x[::-1]))", [2]),
    ("accy.searchsorted(days, v := ['1971-01-01'])", "np.asarray(v, 'datetime64[s]')", "accy.searchsorted(days, np.asarray(v, 'datetime64[s]'))", [2]),
    ("accy.segment_quantile(x, 0.5, segment_ids=[0, 0, 0])", "as q= or k=", "accy.segment_quantile(x, q=0.5, segment_ids=[0, 0, 0])", [2]),
    ("accy.segment_quantile(x, [0, 3])", "pass a number from 0 to 1", "accy.segment_quantile(x, [0, 3], 0.75)", [3]),
    ("accy.segment_quantile(x, [0, 3], '50%')", "pass numbers from 0 to 1", "accy.segment_quantile(x, [0, 3], 0.5)", [2]),
    ("accy.segment_quantile(x, [0, 3], 75)", "pass q / 100", "accy.segment_quantile(x, [0, 3], 75 / 100)", [3]),
    ("accy.segments(keys=m)", "a tuple of those", "accy.segments(keys=tuple(m.T)).ids", [0, 1]),
    ("accy.segments(keys=z)", "a tuple of its real parts", "accy.segments(keys=(z.real, z.imag)).ids", [1, 0]),
    ("accy.segments(keys=pd.Series([[2], [1]]).to_numpy())", "pass numbers, times or strings", "accy.segments(keys=['[2]', '[1]']).ids", [1, 0]),
    ("accy.segments(keys=['2', 1])", "convert them to one type", "accy.segments(keys=['2', '1']).ids", [1, 0]),
    ("accy.segments(keys=(x, x[:2]))", "pass columns of one table", "accy.segments(keys=(x, x)).ids", [0, 1, 2]),
    ("accy.segments(keys=())", "pass at least one column", "accy.segments(keys=(x,)).ids", [0, 1, 2]),
    ("accy.segments([0, 3], keys=x)", "give only keys", "accy.segments(keys=x).ids", [0, 1, 2]),
    ("accy.from_lists(a := pa.array([[[1], [2]], [[3]]]))", "flatten all but one level", "accy.from_lists(a.flatten())[0]", [1, 2, 3]),
    ("accy.from_lists(x)", "use accy.segments(offsets)", "accy.segment_sum(x, accy.segments([0, 3]))", [7]),
    ("accy.top_k(gaps, 1, largest=False)", "accy.argsort orders times", "accy.argsort(gaps)[:1]", [0]),
    ("accy.searchsorted(s := ['a', 'c'], ['b'])", "np.searchsorted", "np.searchsorted(s, ['b'])", [1]),
    ("accy.argsort(s := ['b', 'a'])", "np.unique(x, return_inverse=True)[1]", "accy.argsort(np.unique(s, return_inverse=True)[1])", [1, 0]),
    ("accy.segment_var(z, [0, 2])", "x.real", "accy.segment_var(z.real, [0, 2])", [0.25]),
    ("accy.bincount([1, 1], z)", "weights.real", "accy.bincount([1, 1], z.real)", [0, 3]),
    ("accy.cummax(vz)", "x.real", "accy.cummax(vz.real)", [2, 2]),
    ("accy.sort(vz)", "x.real", "accy.sort(vz.real)", [1, 2]),
    ("accy.cumsum(z, monotone=True)", "x.real", "accy.cumsum(z.real, monotone=True)", [2, 3]),
    ("accy.cumsum([1, -1], monotone=True)", "dtype=float", "accy.cumsum([1, -1], dtype=float, monotone=True)", [1, np.nan]),
    ("accy.cumsum(z, dtype='float32')", "make it complex", "accy.cumsum(z, dtype='complex64')", [2 + 1j, 3 + 1j]),
    ("accy.full(1, 1j, 'float32')", "make it complex", "accy.full(1, 1j, 'complex64')", [1j]),
    ("accy.fuse(np.add)(v := accy.asarray(x, 'vulkan'), x)", "accy.asarray(..., device=...)", "accy.fuse(np.add)(v, accy.asarray(x, device=v.device))", [2, 4, 8]),
    ("accy.fuse(np.negative)(x, out=(x.copy(), x.copy()))", "an array for each", "accy.fuse(np.negative)(x, out=(x.copy(),))", [-1, -2, -4]),
    ("accy.scan(np.bitwise_or, [1.0, 2.0])", "convert it", "accy.scan(np.bitwise_or, [1, 2])", [1, 3]),
    ("accy.fuse(np.exp)(z, device='vulkan')", "device='cpu'", "accy.fuse(np.exp)(0 * z, device='cpu')", [1, 1]),
    ("accy.segment_mean(x, [0, 2, 3], dtype=int)", "leave dtype out", "accy.segment_mean(x, [0, 2, 3])", [1.5, 4]),
    ("accy.segment_max([1], [0, 0, 1], fill=0.5)", "a dtype that can", "accy.segment_max([1], [0, 0, 1], fill=0.5, dtype=float)", [0.5, 1]),
    ("accy.segment_max(x, [0, 0, 3], out=np.zeros(2, int), dtype='f', fill=2**40 + 1)", "a fill= that both hold", "accy.segment_max(x, [0, 0, 3], out=np.zeros(2, int), dtype='f', fill=-1)", [-1, 4]),
    ("accy.cummax(x, out=np.zeros(3, 'i1'), exclusive=True)", "make out float32", "accy.cummax(x, out=np.zeros(3, 'f'), exclusive=True)", [-np.inf, 1, 2]),
    ("accy.arange(3, bool)", "an integer dtype", "accy.arange(3, 'uint8')", [0, 1, 2]),
    ("accy.arange(1.5)", "scale an arange", "0.5 * accy.arange(3)", [0, 0.5, 1]),
    # Offsets, ids and indices.
    ("accy.segment_sum(v, o := on([0, 1]))", "[*accy.to_numpy(offsets).tolist(), 3]", "accy.segment_sum(v, [*accy.to_numpy(o).tolist(), 3])", [1, 6]),
    ("sums(o := np.uint64([1, 3]))", "[0, *accy.to_numpy(offsets).tolist()]", "sums([0, *accy.to_numpy(o).tolist()])", [1, 6]),
    ("sums([2, 1])", "accy.cumulative_sum(offsets, include_initial=True)", "sums(accy.cumulative_sum([2, 1], include_initial=True))", [3, 4]),
    ("sums([1, 0, 1])", "segment_ids=", "by([1, 0, 1])", [2, 5]),
    ("sums([1, 2])", "rows that are in no segment, pass mode='clip'", "sums([1, 2], mode='clip')", [2]),
    ("accy.segment_sum(sliced.flatten(), sliced.offsets)", "accy.to_numpy(offsets) - 2", "accy.segment_sum(sliced.flatten(), accy.to_numpy(sliced.offsets) - 2)", [4, 8]),
    ("accy.segments(sliced.offsets)", "accy.to_numpy(offsets) - 2", "accy.segment_sum(sliced.flatten(), accy.segments(accy.to_numpy(sliced.offsets) - 2))", [4, 8]),
    ("accy.segment_sum((n := pa.ListArray.from_arrays([0, 1, 2, 3], x, mask=pa.array([True, False, False]))).flatten(), n.offsets)", "lists.value_lengths().fill_null(0)", "accy.segment_sum(n.flatten(), accy.cumulative_sum(n.value_lengths().fill_null(0), include_initial=True))", [0, 2, 4]),
    ("sums(o := pa.array([0, None, 2, 3]))", "the value of the next offset", "sums([0, 2, 2, 3])", [3, 0, 4]),
    ("accy.segment_sum(x[:0], [])", "[0] gives no segments", "accy.segment_sum(x[:0], [0])", []),
    ("by([0, 3])", "offsets=", "sums(offsets=[0, 3])", [7]),
    ("by([0, -1, 0])", "mode='drop'", "by([0, -1, 0], mode='drop')", [5]),
    ("sums(accy.segments([0, 2, 1], mode='clip'), indices=[0, 9], mode='drop')", "accy.segments(segment_ids=..., mode='drop')", "sums(accy.segments(segment_ids=[0, 0], num_segments=2, mode='drop'), indices=[0, 9], mode='drop')", [1, 0]),
    ("doubling('float32', count='true')", "'my_true'", "doubling('float32', count='my_true').run(v, scalars=[3])", [2, 4, 8]),
    ("by(i := [0, 2**40, 0])", "num_segments= with mode='drop'", "by(i, num_segments=1, mode='drop')", [5]),
    ("by(i := [0, 2**40, 0], num_segments=2**41)", "numpy.unique(ids, return_inverse=True)", "by(np.unique(i, return_inverse=True)[1])", [5, 2]),
    ("sums([0, 3], num_segments=1)", "leave it out", "sums([0, 3])", [7]),
    ("sums(accy.segments([0, 2]))", "make them again", "sums(accy.segments([0, 3]))", [7]),
    ("accy.segments(segment_ids=(i := np.eye(2, dtype=int)))", "reshape(-1)", "accy.segments(segment_ids=i.reshape(-1)).counts", [2, 2]),
    ("accy.take(x, i := [-1, 5])", "np.clip(accy.to_numpy(indices), -3, 2)", "accy.take(x, np.clip(accy.to_numpy(i), -3, 2))", [4, 4]),
    ("accy.take(x[:0], [0])", "empty indices", "accy.take(x[:0], [])", []),
    ("sums([0, 2], indices=(i := np.int32([[2, 2]])))", "indices.reshape(-1)", "sums([0, 2], indices=i.reshape(-1))", [8]),
    ("accy.segment_sum(np.ones((3, 2)), [0, 3], weights=(w := np.float32([x, 0 * x])))", "by a transpose", "accy.segment_sum(np.ones((3, 2)), [0, 3], weights=w.T)", [[7, 0]]),
    # Shapes and axes.
    ("accy.segment_sum(x[0], [0, 1])", "x.reshape(1)", "accy.segment_sum(x[0].reshape(1), [0, 1])", [1]),
    ("accy.sum(m, (0, -2))", "name each once", "accy.sum(m, (0,))", [5, 10]),
    ("accy.max(x[:0])", "check its size", "accy.max(x[:0]) if x[:0].size else 0", 0),
    ("accy.vecdot(m[:, :1], m)", "check axis=", "accy.vecdot(m[:, :1], m, axis=0)", [17, 34]),
    ("accy.cumulative_sum(m)", "accy.cumsum flattens", "accy.cumsum(m)", [1, 3, 7, 15]),
    ("accy.compress(m > 2, m)", "mask.reshape(-1)", "accy.compress((m > 2).reshape(-1), m)", [4, 8]),
    ("accy.searchsorted(m.T, 3)", "accy.sort(a.reshape(-1))", "accy.searchsorted(accy.sort(m.T.reshape(-1)), 3)", 2),
    ("accy.bincount(i := np.int8(m))", "x.reshape(-1)", "accy.bincount(i.reshape(-1))[:3]", [0, 1, 1]),
    ("accy.top_k(x, 5)", "max(0, min(k, 3))", "accy.top_k(x, max(0, min(5, 3)))[0]", [4, 2, 1]),
    ("accy.repeat(m, [0, 1])", "check axis=", "accy.repeat(m, [0, 1], axis=0)", [[4, 8]]),
    ("accy.repeat(x, r := [-1, 1, 2])", "np.maximum(repeats, 0)", "accy.repeat(x, np.maximum(r, 0))", [2, 4, 4]),
    ("accy.bincount(i := np.int8([-128, 127]))", "x.astype(np.int64) - accy.min(x)", "accy.flatnonzero(accy.bincount(i.astype(np.int64) - accy.min(i)))", [0, 255]),
    ("accy.bincount(i := [2**40, 1, 2**40], x)", "accy.bincount(accy.unique(x, return_inverse=True)[1], weights)", "accy.bincount(accy.unique(i, return_inverse=True)[1], x)", [2, 5]),
    ("f(np.add, x[:2])", "[:, None]", "f(np.add, x[:2][:, None])", [[2, 3, 5], [3, 4, 6]]),
    ("accy.cumsum(m, 0, initial=m[:, :1])", "drop axes of extent 1", "accy.cumsum(m, 0, initial=m[:, :1].reshape(2))", [[2, 6], [6, 14]]),
    ("accy.cumsum(np.int8(m), 0, initial=m[0] / 2)", "x with astype(np.float64)", "accy.cumsum(np.int8(m).astype(np.float64), 0, initial=m[0] / 2)", [[1.5, 3], [5.5, 11]]),
    # Places and limits.
    ("accy.cumsum(v, device='cpu')", "accy.asarray(x, device=...)", "accy.cumsum(accy.asarray(v, device='cpu'), device='cpu')", [1, 3, 7]),
    ("sums(o := on([0, 3]))", "accy.asarray(..., device=...)", "accy.segment_sum(on(x), o)", [7]),
    ("accy.vecdot(v, x)", "accy.asarray(..., device=...)", "accy.vecdot(v, accy.asarray(x, device=v.device))", 21),
    ("accy.cumsum(x, device='gpu')", "'auto'", "accy.cumsum(x, device='auto')", [1, 3, 7]),
    ("accy.cumsum(x, device='cuda:9')", "cuda:0", "accy.cumsum(x, device='cuda:0')", [1, 3, 7]),
    ("accy.cumsum(v, schedule=accy.schedules(accy.sort, v)[0])", "accy.schedules(...)", "accy.cumsum(v, schedule=accy.schedules(accy.cumsum, v)[0])", [1, 3, 7]),
    ("accy.max(h := np.broadcast_to(1.0, 2**25), device='vulkan')", "another device", "accy.max(h, device='cpu')", 1),
    ("accy.sum(h := np.broadcast_to(x[0], 2**32), device='cuda')", "split the input", "accy.sum(h[:3], device='cuda')", 3),
    ("accy.zeros(2**32, bool, device='cuda')", "split the input", "accy.zeros(2, bool, device='cuda')", [0, 0]),
    ("accy.cumsum(h := np.broadcast_to(np.array(1, '>f4'), 2**40), device='cuda')", "native byte order", "accy.cumsum(h[:2].astype('=f4'), device='cuda')", [1, 2]),
    ("accy.segment_sum(h := np.broadcast_to(1.0, 2**25), o := [0, 2, 1], mode='clip', device='vulkan')", "device='cpu' with no out=", "accy.segment_sum(h, o, mode='clip', device='cpu')", [2, 0]),
    ("f(lambda x: sum([x] * 12_002))", "split it into several", "f(lambda x, y: sum([x] * 6001, y), f(lambda x: sum([x] * 6001)))", 12_002 * np.float32([1, 2, 4])),
    # out=
    ("accy.cumsum(i := [2**53, 1], out=[0] * 2)", "np.empty((2,), dtype)", "accy.cumsum(i, out=np.empty((2,), int))", [2**53, 2**53 + 1]),
    ("accy.cumsum(c, out=(t := OnGpu(c.copy())))", "cupy.from_dlpack(out)", "accy.cumsum(c, out=cupy.from_dlpack(t))", [1, 3, 7]),
    ("accy.cumsum(v, out=x)", "accy.asarray(..., device=...)", "accy.cumsum(v, out=on(x))", [1, 3, 7]),
    ("accy.cumsum(x, out=np.broadcast_to(x, 3))", "leave out= out", "accy.cumsum(x)", [1, 3, 7]),
    ("accy.cumsum(x, out=(t := torch.zeros(1).expand(3)))", "a contiguous copy", "accy.cumsum(x, out=t.contiguous())", [1, 3, 7]),
    ("accy.cumsum(v, out=v[:])", "out.copy()", "accy.cumsum(v, out=v[:].copy())", [1, 3, 7]),
    # Vulkan arrays.
    ("v + x", "accy.asarray(..., device=x.device)", "v + accy.asarray(x, device=v.device)", [2, 4, 8]),
    ("np.add(v, v, out=x)", "pass a VulkanArray", "np.add(v, v, out=v.copy())", [2, 4, 8]),
    ("np.gcd(v.astype(int), 2)", "accy.to_numpy(x)", "np.gcd(accy.to_numpy(v).astype(int), 2)", [1, 2, 2]),
    ("(i := on([1])).__iadd__(0.5)", "x = x + y", "i + 0.5", [1.5]),
    ("v.__setitem__(0, 9)", "accy.where", "accy.where([True, False, False], 9, v)", [9, 2, 4]),
    ("float(v)", "accy.max", "float(accy.max(v))", 4),
    ("np.asarray(v, copy=False)", "drop copy=False", "np.asarray(v)", [1, 2, 4]),
    ("(b := on(np.ones((2, 2), 'u1'))).view('u4')", "reshape it", "b.reshape(4).view('u4')", [0x01010101]),
    # Users' own arithmetic.
    ("f(lambda x: x.__iadd__(1))", "x = x + y", "f(lambda x: x + 1)", [2, 3, 5]),
    ("f(lambda y: y + x)", "pass an array as an argument", "f(np.add, x)", [2, 4, 8]),
    ("accy.scan(lambda a, b: a + b, x)", "accy.Operator(combine, identity)", "accy.scan(accy.Operator(np.add, 0), x)", [1, 3, 7]),
    ("accy.scan(add, (x, x))", "a number for each field", "accy.scan(pair, (x, x))[1]", [1, 3, 7]),
    ("accy.scan(pair, (x, x[:2]))", "[:, None]", "accy.scan(pair, (x, x[:2][:, None]))[1]", [[1, 2, 3], [2, 4, 6]]),
    ("accy.scan(o := accy.Operator(lambda a, b: a + b / 1, 0), i := np.int64(x))", "x.astype(np.float64)", "accy.scan(o, i.astype(np.float64))", [1, 3, 7]),
    ("accy.tune(accy.transpose, v, schedule=accy.schedules(accy.transpose, v)[0])", "leave schedule= out", "accy.tune(accy.transpose, v).gain >= 1", True),
    # JAX.
    ("jax.jit(accy.jax.segment_sum)(x, segment_ids=np.arange(3) % 2)", "pass num_segments", "jax.jit(lambda x, ids: accy.jax.segment_sum(x, segment_ids=ids, num_segments=2))(x, np.arange(3) % 2)", [5, 2]),
    ("jax.jit(accy.jax.top_k)(x, k=1)", "static_argnames", "jax.jit(accy.jax.top_k, static_argnames='k')(x, k=1)[0]", [4]),
    ("accy.jax.segments(segment_ids=np.int32([[0, 1, 0]]))", "reshape(-1)", "accy.jax.segments(segment_ids=np.int32([[0, 1, 0]]).reshape(-1)).counts", [2, 1]),
    ("accy.jax.fuse(accy.unique)(x)", "use jax.numpy", "accy.jax.fuse(jax.numpy.unique)(x)", [1, 2, 4]),
    ("accy.jax.fuse(lambda x: accy.cumsum(x, out=x))(x)", "use the result", "accy.jax.fuse(accy.cumsum)(x)", [1, 3, 7]),
    ("accy.jax.fuse(np.emath.sqrt)(x * x)", "JAX's functions", "accy.jax.fuse(jax.numpy.sqrt)(x * x)", [1, 2, 4]),
    ("jax.linear_transpose(accy.jax.cumprod, x)(x)", "use jax.vjp", "jax.vjp(accy.jax.cumprod, x)[1](x)[0]", [37, 18, 8]),
    ("jax.vjp(lambda x: accy.jax.segment_sum(x, [0, 2, 1, 3], mode='clip'), x)[1](x)", "rows in indices=", "jax.vjp(lambda x: accy.jax.segment_sum(x, [0, 2, 2, 4], indices=[0, 1, 1, 2]), x)[1](x)[0]", [1, 5, 4]),
    ("sharded()", "check_vma=False", "sharded(check_vma=False)", [3, 2, 1]),
    # Pipelines.
    ("doubling('uint8')", "x.view(np.uint32)", "doubling('uint32').run(on(np.uint8([1, 2, 3, 4])).view(np.uint32), scalars=[1]).view(np.uint8)", [2, 4, 6, 8]),
    ("doubling('complex64', 'cuda')", "floats, two for an element", "doubling('float32', 'cuda').run(z.view('f'), scalars=[4], device='cuda').view('F')", [4 + 2j, 2]),
    ("summing(in_place=True)", "another intermediate or result", "summing().run(v, [0, 3], scalars=[])", [7]),
    ("summing().run(v, accy.asarray([0, 3], 'cuda'), scalars=[])", "accy.asarray(..., device=...)", "summing().run(v, on([0, 3]), scalars=[])", [7]),
    ("summing().run(x, [0, 3], scalars=[])", "device='vulkan'", "summing().run(x, [0, 3], scalars=[], device='vulkan')", [7]),
    ("exported('metal_msl').run(v, scalars=[3, 0])", "--format vulkan_spirv", "exported('vulkan_spirv').run(v, scalars=[3, 0])", [1, 3, 7]),
    ("pickle.dumps(summing())", "build or load it in each process", "summing().run(v, [0, 3], scalars=[])", [7]),
]
# fmt: on

NOT_THE_CALLERS_FAULT = "please report"


@pytest.fixture
def session(emulator, vulkan, records, registry_restored, tmp_path):
    names = {"np": np, "pa": pa, "torch": torch, "cupy": cupy, "pickle": pickle, "__name__": "user"}
    names |= {"accy": accy, "pipelines": pipelines, "OnGpu": OnGpu, "OnHost": OnHost}
    names |= {"main": main, "folder": tmp_path, "pd": pd, "xr": xr, "jax": jax}
    exec(SETTING, names)
    return names


def error_of(mistake, session):
    kinds = accy.AccyError, TypeError, ValueError, IndexError, RuntimeError
    with pytest.raises(kinds) as raised:
        eval(mistake, session)
    return raised.value


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace.*deprecated")
@pytest.mark.parametrize(
    ("mistake", "advice", "mended", "right"), ROWS, ids=[row[0] for row in ROWS]
)
def test_following_it_gives_the_right_result(session, mistake, advice, mended, right):
    assert advice in str(error_of(mistake, session))
    np.testing.assert_array_equal(accy.to_numpy(eval(mended, session)), right)


@pytest.mark.parametrize("offsets", ["sliced.offsets", "[0, 1, 9]", "[-1, 2]"])
def test_clipping_is_not_offered_where_it_would_change_a_segment(session, offsets):
    assert "clip" not in str(error_of(f"accy.segment_sum(sliced.flatten(), {offsets})", session))


def test_tensors_are_sent_only_to_functions_that_accy_torch_has():
    taking_arrays = {*OPERATIONS, "asarray", "segments", "to_numpy"} - {"arange", "zeros"}
    assert taking_arrays - {*dir(accy.torch)} == tensors.NOT_IN_ACCY_TORCH


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace.*deprecated")
def test_every_way_out_of_a_bad_argument_has_a_row(session):
    """Errors about the machine, such as a missing driver, are not for this table."""
    reached = set()
    for mistake, *_ in ROWS:
        error = error_of(mistake, session)
        while error:  # One error may quote another, to name the user's argument.
            frames = traceback.extract_tb(error.__traceback__)[-1:]
            reached.update((Path(frame.filename), frame.lineno) for frame in frames)
            error = error.__context__
    folders = "arguments", "expressions", "operations", "pipelines", "runtime"
    paths = [path for folder in folders for path in (ROOT / "accy" / folder).rglob("*.py")]
    missed = [
        f"{path.name}: {text}"
        for path in [*paths, ROOT / "accy" / "vulkan" / "array.py"]
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Raise) and re.search(r"; |\. To ", text := ast.unparse(node))
        if (path, node.lineno) not in reached and NOT_THE_CALLERS_FAULT not in text
    ]
    assert not missed
