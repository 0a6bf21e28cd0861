// NumPy's float functions beyond basic arithmetic. Only kernels that call one include this file.

#include "arithmetic/basic.glsl"
#include "arithmetic/exponentials.glsl"
#include "arithmetic/remainders.glsl"
#include "arithmetic/roots.glsl"

// NumPy's shortcuts for an exponent that all elements share.
#define DEFINE_POWER_BY_NUMBER(Float, to_float)                                          \
    Float op_power_by_number(Float base, Float exponent) {                               \
        if (op_equal(exponent, to_float(2.0)) != 0u) return op_multiply(base, base);     \
        if (op_equal(exponent, to_float(0.5)) != 0u) return op_sqrt(base);               \
        if (op_equal(exponent, to_float(1.0)) != 0u) return base;                        \
        if (op_equal(exponent, to_float(-1.0)) != 0u) {                                  \
            return op_divide(to_float(1.0), base);                                       \
        }                                                                                \
        return op_power(base, exponent);                                                 \
    }
DEFINE_POWER_BY_NUMBER(float32, to_float32)
DEFINE_POWER_BY_NUMBER(float64, to_float64)
