// NumPy's float32 and float64 arithmetic. Each back end has its own sums, products, signs and
// extremes.

#include "cpp/types.h"

#define FLOAT32_INFINITY __uint_as_float(0x7f800000u)

template <class Float>
__device__ inline Float op_divide(Float a, Float b) { return a / b; }
template <class Float>
__device__ inline Float op_floor(Float a) { return floor(a); }

template <class Float>
__device__ inline uint32 op_isnan(Float a) { return a != a; }
template <class Float>
__device__ inline uint32 op_isfinite(Float a) { return fabs(a) < Float(FLOAT32_INFINITY); }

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
