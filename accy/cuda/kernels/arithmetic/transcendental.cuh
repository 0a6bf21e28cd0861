// NumPy's float functions beyond basic arithmetic. CUDA's own are accurate over the whole range.

#include "arithmetic/basic.cuh"
#include "cpp/remainders.h"

template <class Float>
__device__ inline Float op_sqrt(Float a) { return sqrt(a); }
template <class Float>
__device__ inline Float op_exp(Float a) { return exp(a); }
template <class Float>
__device__ inline Float op_log(Float a) { return log(a); }
template <class Float>
__device__ inline Float op_log1p(Float a) { return log1p(a); }
template <class Float>
__device__ inline Float op_tanh(Float a) { return tanh(a); }

template <class Float>
__device__ inline Float op_logaddexp(Float a, Float b) {
    Float gap = a == b ? 0 : fabs(a - b);  // Subtracting equal infinities would give NaN.
    return op_add(op_maximum(a, b), log1p(exp(-gap)));
}

// These are overloads, because the templates with the same names are for integers.
__device__ inline float32 op_power(float32 a, float32 b) { return pow(a, b); }
__device__ inline float64 op_power(float64 a, float64 b) { return pow(a, b); }
__device__ inline float32 op_remainder(float32 a, float32 b) { return floored_remainder(a, b); }
__device__ inline float64 op_remainder(float64 a, float64 b) { return floored_remainder(a, b); }
__device__ inline float32 op_floor_divide(float32 a, float32 b) { return floored_quotient(a, b); }
__device__ inline float64 op_floor_divide(float64 a, float64 b) { return floored_quotient(a, b); }

#include "cpp/powers.h"
