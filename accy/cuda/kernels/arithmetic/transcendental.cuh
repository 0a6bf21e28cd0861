// NumPy's float functions beyond basic arithmetic. CUDA's own are accurate over the whole range,
// except that those for float32 flush subnormal operands and results.

#include "arithmetic/basic.cuh"
#include "cpp/remainders.h"

__device__ inline float64 op_sqrt(float64 a) { return sqrt(a); }
__device__ inline float64 op_exp(float64 a) { return exp(a); }
__device__ inline float64 op_log(float64 a) { return log(a); }
__device__ inline float64 op_log1p(float64 a) { return log1p(a); }
__device__ inline float64 op_tanh(float64 a) { return tanh(a); }
__device__ inline float64 op_power(float64 a, float64 b) { return pow(a, b); }
__device__ inline float64 op_remainder(float64 a, float64 b) { return floored_remainder(a, b); }
__device__ inline float64 op_floor_divide(float64 a, float64 b) { return floored_quotient(a, b); }

// It is so small that it, or what it leaves as a divisor, may be subnormal.
__device__ inline bool is_tiny(float32 a) { return op_less(op_absolute(a), 0x1p-100f); }
__device__ inline bool is_tiny_but_not_zero(float32 a) { return is_tiny(a) && to_bool(a); }

// Scans repeat these many times, so they have no path through float64, which costs registers.
__device__ inline float32 op_exp(float32 a) {
    const bool is_halved = op_less(a, -87);
    const float32 power = exp(is_halved ? op_multiply(a, 0.5f) : a);
    return is_halved ? op_multiply(power, power) : power;
}
__device__ inline float32 op_log(float32 a) {
    constexpr float32 SCALE = 0x1p24f, LOG_OF_SCALE = 16.635532f;
    const float32 logarithm = log(is_tiny(a) ? op_multiply(a, SCALE) : a);
    return is_tiny(a) ? op_subtract(logarithm, LOG_OF_SCALE) : logarithm;
}
__device__ inline float32 op_log1p(float32 a) { return is_tiny(a) ? a : log1p(a); }
__device__ inline float32 op_tanh(float32 a) { return is_tiny(a) ? a : tanh(a); }

template <class Float>
__device__ inline Float op_logaddexp(Float a, Float b) {
    // Subtracting equal infinities would give NaN.
    const Float gap = op_equal(a, b) ? 0 : op_absolute(op_subtract(a, b));
    return op_add(op_maximum(a, b), op_log1p(op_exp(op_negative(gap))));
}

// These go through float64 where they might meet a subnormal. Zeros are common, and need not.
__device__ inline float32 op_power(float32 a, float32 b) {
    const float32 power = pow(a, b);
    const bool is_wide = is_tiny_but_not_zero(b) || (to_bool(a) && (is_tiny(a) || is_tiny(power)));
    return is_wide ? to_float32(op_power(to_float64(a), to_float64(b))) : power;
}
__device__ inline float32 op_remainder(float32 a, float32 b) {
    if (!is_tiny_but_not_zero(a) && !is_tiny(b)) return floored_remainder(a, b);
    return to_float32(op_remainder(to_float64(a), to_float64(b)));
}
__device__ inline float32 op_floor_divide(float32 a, float32 b) {
    if (!is_tiny_but_not_zero(a) && !is_tiny(b)) return floored_quotient(a, b);
    return to_float32(op_floor_divide(to_float64(a), to_float64(b)));
}

#include "cpp/powers.h"
