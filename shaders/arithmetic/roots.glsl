// Square roots. Vulkan allows GLSL's own `sqrt` an error of more than 4 units in the last place.

#include "arithmetic/basic.glsl"

// The argument is scaled by an even power of two, to between 1/2 and 2. Its root is estimated to
// about 21 bits in float32, and each step of Newton's method adds as many again.
#define DEFINE_SQRT(Float, to_float)                                                         \
    Float refine_root(Float square, Float root, Float slope) {                               \
        Float residual = op_subtract(square, op_multiply(root, root));                       \
        return op_add(root, op_multiply(residual, slope));                                   \
    }                                                                                        \
    Float op_sqrt(Float a) {                                                                 \
        int twos = op_exponent(a) >> 1;                                                      \
        Float square = op_ldexp(a, -2 * twos);                                               \
        float32 rough_square = to_float32(square), inverse = inversesqrt(rough_square);      \
        Float root = to_float(op_multiply(rough_square, inverse));                           \
        Float slope = to_float(op_multiply(0.5, inverse));                                   \
        root = op_ldexp(refine_root(square, refine_root(square, root, slope), slope), twos); \
        if (sign_bit_of(a) != 0u && !float_is_zero(a)) return to_float(FLOAT32_NAN);         \
        return float_is_ordinary(a) ? root : a;                                              \
    }
DEFINE_SQRT(float32, to_float32)
DEFINE_SQRT(float64, to_float64)
