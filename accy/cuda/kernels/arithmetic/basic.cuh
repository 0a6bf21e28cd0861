// NumPy's conversions and basic arithmetic, under the names that traced expressions are printed in.
//
// Both operands of an operation have the same type. A test returns 0 or 1 in a uint32.

#include "arithmetic/types.cuh"
#include "arithmetic/integers.cuh"
#include "arithmetic/floats.cuh"
#include "arithmetic/conversions.cuh"

template <class T>
__device__ inline uint32 op_equal(T a, T b) { return a == b; }
template <class T>
__device__ inline uint32 op_not_equal(T a, T b) { return a != b; }
template <class T>
__device__ inline uint32 op_less(T a, T b) { return a < b; }
template <class T>
__device__ inline uint32 op_less_equal(T a, T b) { return a <= b; }

// CuPy compiles with subnormal float32 flushed, so that a comparison takes them for zero. These
// integers are in the same order as the numbers, and both zeros give the same one.
__device__ inline int32 ordinal_of(float32 a) {
    int32 magnitude = __float_as_uint(a) & 0x7fffffffu;
    return int32(__float_as_uint(a)) < 0 ? -magnitude : magnitude;
}
__device__ inline uint32 op_equal(float32 a, float32 b) {
    return a == b && ordinal_of(a) == ordinal_of(b);
}
__device__ inline uint32 op_not_equal(float32 a, float32 b) { return !op_equal(a, b); }
__device__ inline uint32 op_less(float32 a, float32 b) {
    return a <= b && ordinal_of(a) < ordinal_of(b);
}
__device__ inline uint32 op_less_equal(float32 a, float32 b) {
    return a <= b && ordinal_of(a) <= ordinal_of(b);
}

// A NaN wins on either side: `a` by its own test, and `b` because every comparison with it fails.
template <class T>
__device__ inline T op_minimum(T a, T b) { return a != a || op_less(a, b) ? a : b; }
template <class T>
__device__ inline T op_maximum(T a, T b) { return a != a || op_less(b, a) ? a : b; }
