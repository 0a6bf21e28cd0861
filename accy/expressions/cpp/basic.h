// NumPy's conversions and basic arithmetic, under the names that traced expressions are printed in.
// CUDA and the CPU share this folder.
//
// Both operands of an operation have the same type. A test returns 0 or 1 in a uint32.

#include "cpp/types.h"
#include "cpp/integers.h"
#include "cpp/floats.h"
#include "cpp/conversions.h"

template <class T>
__device__ inline uint32 op_equal(T a, T b) { return a == b; }
template <class T>
__device__ inline uint32 op_not_equal(T a, T b) { return a != b; }
template <class T>
__device__ inline uint32 op_less(T a, T b) { return a < b; }
template <class T>
__device__ inline uint32 op_less_equal(T a, T b) { return a <= b; }

// The test of `Monoid.settle`.
template <class Float>
__device__ inline uint32 op_reaches_end(Float prefix, Float local, Float total, Float end) {
    const uint32 is_past = op_less(end, prefix) & op_isfinite(prefix);
    return op_equal(local, total) | (op_less(local, total) & is_past);
}

// A shader has quicker forms of these three.
template <class Float>
__device__ inline Float op_times(Float a, Float b) { return op_multiply(a, b); }
template <class Float>
__device__ inline Float op_share(Float part, Float whole) { return op_divide(part, whole); }
template <class Float>
__device__ inline Float op_scale(Float a, int32 exponent) { return op_ldexp(a, exponent); }
