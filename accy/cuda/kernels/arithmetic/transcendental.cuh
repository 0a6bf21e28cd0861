// NumPy's float functions beyond basic arithmetic. CUDA's own are accurate over the whole range.

#include "arithmetic/basic.cuh"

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
    // CuPy has subnormal float32 flushed, and so small a term may still count beside a tiny sum.
    if (sizeof a == 4 && gap > 87) return Float(float64(op_maximum(a, b)) + exp(-float64(gap)));
    return op_add(op_maximum(a, b), log1p(exp(-gap)));
}

// `fmod` leaves the remainder of a quotient that is rounded towards zero. That quotient is one more
// than the floor if the remainder's sign is not the divisor's.
template <class Float>
__device__ inline bool is_above_floor(Float remainder, Float divisor) {
    return remainder != 0 && (remainder < 0) != (divisor < 0);
}

template <class Float>
__device__ inline Float floored_remainder(Float a, Float b) {
    Float remainder = fmod(a, b);
    return copysign(is_above_floor(remainder, b) ? remainder + b : remainder, b);
}

// The floor of a / b would be wrong where that division rounds up to a whole number.
template <class Float>
__device__ inline Float floored_quotient(Float a, Float b) {
    if (b == 0) return a / b;
    Float remainder = fmod(a, b);
    Float nearly_whole = (a - remainder) / b - Float(is_above_floor(remainder, b));
    Float whole = floor(nearly_whole);
    if (nearly_whole - whole > Float(0.5)) whole += 1;
    return copysign(whole, a / b);
}

// What so small a divisor leaves may be subnormal, and would be flushed in float32.
__device__ inline bool is_tiny(float32 divisor) { return fabs(divisor) < 0x1p-100f; }

// These are overloads, because the templates with the same names are for integers.
__device__ inline float32 op_power(float32 a, float32 b) { return pow(a, b); }
__device__ inline float64 op_power(float64 a, float64 b) { return pow(a, b); }
__device__ inline float32 op_remainder(float32 a, float32 b) {
    return is_tiny(b) ? float32(floored_remainder<float64>(a, b)) : floored_remainder(a, b);
}
__device__ inline float64 op_remainder(float64 a, float64 b) { return floored_remainder(a, b); }
__device__ inline float32 op_floor_divide(float32 a, float32 b) {
    return is_tiny(b) ? float32(floored_quotient<float64>(a, b)) : floored_quotient(a, b);
}
__device__ inline float64 op_floor_divide(float64 a, float64 b) { return floored_quotient(a, b); }
