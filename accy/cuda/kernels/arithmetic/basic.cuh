// The arithmetic that a GPU does in its own way. The rest is shared with the CPU.

#include "arithmetic/subnormals.cuh"

// The compiler would fuse a plain product and a plain sum, which rounds once where NumPy rounds
// twice. It never fuses these intrinsics.
__device__ inline float64 op_add(float64 a, float64 b) { return __dadd_rn(a, b); }
__device__ inline float64 op_subtract(float64 a, float64 b) { return __dsub_rn(a, b); }
__device__ inline float64 op_multiply(float64 a, float64 b) { return __dmul_rn(a, b); }

__device__ inline float64 op_negative(float64 a) { return -a; }
__device__ inline float64 op_absolute(float64 a) { return fabs(a); }
__device__ inline float64 multiply_add(float64 a, float64 b, float64 c) { return fma(a, b, c); }

#include "cpp/basic.h"

// What the product of two fractions lost when it was rounded, relative to that product.
template <class Float>
__device__ inline float32 op_product_error(Float a, Float b, Float product) {
    const Float lost = multiply_add(a, b, op_negative(product));
    const float32 error = rough_quotient(to_float32(lost), to_float32(product));
    return op_isnan(error) ? 0 : error;
}

__device__ inline uint32 bits_of(float32 a) { return __float_as_uint(a); }
__device__ inline uint64 bits_of(float64 a) { return __double_as_longlong(a); }
__device__ inline float32 float_of(uint32 bits) { return __uint_as_float(bits); }
__device__ inline float64 float_of(uint64 bits) { return __longlong_as_double(bits); }

// A NaN wins on either side: `a` by its own test, and `b` because every comparison with it fails.
// Equal numbers differ at most in the sign of a zero, and their bits put -0 below 0. The CPU's way
// to do that takes more registers here.
template <class Float>
__device__ inline Float least_float(Float a, Float b) {
    const Float least = op_isnan(a) | op_less(a, b) ? a : b;
    return op_equal(a, b) ? float_of(bits_of(a) | bits_of(b)) : least;
}
template <class Float>
__device__ inline Float greatest_float(Float a, Float b) {
    const Float greatest = op_isnan(a) | op_less(b, a) ? a : b;
    return op_equal(a, b) ? float_of(bits_of(a) & bits_of(b)) : greatest;
}
__device__ inline float32 op_minimum(float32 a, float32 b) { return least_float(a, b); }
__device__ inline float64 op_minimum(float64 a, float64 b) { return least_float(a, b); }
__device__ inline float32 op_maximum(float32 a, float32 b) { return greatest_float(a, b); }
__device__ inline float64 op_maximum(float64 a, float64 b) { return greatest_float(a, b); }

// The same value, though no compiler knows that, as none knows that a grid has only two axes.
// It does know that the index has 16 bits, so a carry must hide the others.
__device__ inline uint32 unforeseen(uint32 bits) { return bits + blockIdx.z; }
// NVRTC takes `x < 0 ? x : 0` for a minimum if it knows the zero, though that gives -0 for -0.
template <class Float>
__device__ inline Float unforeseen(Float a) { return float_of(bits_of(a) | blockIdx.z); }

struct Words {
    uint32 bits;
    __device__ uint32 operator[](int) const { return bits; }
};
__device__ inline Words words_of(float32 a) { return {__float_as_uint(a)}; }
