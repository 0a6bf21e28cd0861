// NumPy's float32 and float64 arithmetic.

#include "arithmetic/types.cuh"

#define FLOAT32_INFINITY __uint_as_float(0x7f800000u)

// The compiler would fuse a plain product and a plain sum, which rounds once where NumPy rounds
// twice. It never fuses these intrinsics.
__device__ inline float32 op_add(float32 a, float32 b) { return __fadd_rn(a, b); }
__device__ inline float64 op_add(float64 a, float64 b) { return __dadd_rn(a, b); }
__device__ inline float32 op_subtract(float32 a, float32 b) { return __fsub_rn(a, b); }
__device__ inline float64 op_subtract(float64 a, float64 b) { return __dsub_rn(a, b); }
__device__ inline float32 op_multiply(float32 a, float32 b) { return __fmul_rn(a, b); }
__device__ inline float64 op_multiply(float64 a, float64 b) { return __dmul_rn(a, b); }

__device__ inline float32 op_negative(float32 a) { return -a; }
__device__ inline float64 op_negative(float64 a) { return -a; }
__device__ inline float32 op_absolute(float32 a) { return fabs(a); }
__device__ inline float64 op_absolute(float64 a) { return fabs(a); }

template <class Float>
__device__ inline Float op_divide(Float a, Float b) { return a / b; }
template <class Float>
__device__ inline Float op_floor(Float a) { return floor(a); }

template <class Float>
__device__ inline uint32 op_isnan(Float a) { return a != a; }
template <class Float>
__device__ inline uint32 op_isfinite(Float a) { return fabs(a) < Float(FLOAT32_INFINITY); }

// What the product of two fractions lost when it was rounded, relative to that product.
template <class Float>
__device__ inline float32 op_product_error(Float a, Float b, Float product) {
    float32 error = __fdividef(float32(fma(a, b, -product)), float32(product));
    return error == error ? error : 0;
}

// A finite number other than zero is fraction x 2^exponent, where the fraction's magnitude is in
// [0.5, 1). Any other number is its own fraction, with the exponent 0.
template <class Float>
__device__ inline Float op_fraction(Float a) {
    int32 exponent;
    return frexp(a, &exponent);
}
template <class Float>
__device__ inline int32 op_exponent(Float a) {
    int32 exponent;
    frexp(a, &exponent);
    return exponent;
}
template <class Float>
__device__ inline Float op_ldexp(Float a, int32 exponent) { return ldexp(a, exponent); }
