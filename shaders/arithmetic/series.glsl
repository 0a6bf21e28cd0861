// Series for exp and log on narrow ranges. GLSL's own functions will not do: it has none for
// float64, and Vulkan bounds only the absolute error of a logarithm near 1.
//
// The float64 forms sum their smallest terms in float32, which is precise enough there and far
// cheaper.

#include "arithmetic/basic.glsl"

// The high part of ln 2 has so few digits that its product with any exponent is exact.
#define FLOAT32_LN2_HIGH 0.693359375
#define FLOAT32_LN2_LOW -2.12194440e-04
#define FLOAT64_LN2_HIGH float64_of_words(0x00000000u, 0x3fe62e42u)
#define FLOAT64_LN2_LOW float64_of_words(0x3de6af28u, 0x3e9fdf47u)
#define FLOAT64_LN2 float64_of_words(0xfefa39efu, 0x3fe62e42u)

// These give a + twos x ln 2.
float32 add_ln2_multiple(float32 a, int twos) {
    return op_add(a, op_multiply(to_float32(twos), 0.69314718));
}
float64 add_ln2_multiple(float64 a, int twos) {
    return op_add(a, op_multiply(to_float64(twos), FLOAT64_LN2));
}

// These give a - twos x ln 2, and stay accurate where the two nearly cancel.
float32 cancel_ln2_multiple(float32 a, int twos) {
    precise float32 rest = a - float32(twos) * FLOAT32_LN2_HIGH - float32(twos) * FLOAT32_LN2_LOW;
    return rest;
}
float64 cancel_ln2_multiple(float64 a, int twos) {
    float64 factor = to_float64(-twos);
    float64 nearly = op_add(a, op_multiply(factor, FLOAT64_LN2_HIGH));
    return op_add(nearly, op_multiply(factor, FLOAT64_LN2_LOW));
}

// This is one step of Horner's rule.
float64 horner_step(float64 coefficient, float64 variable, float64 later_terms) {
    return op_add(coefficient, op_multiply(variable, later_terms));
}

// These give exp(r) - 1, where |r| is at most about ln(2) / 2.
float32 expm1_near_zero(float32 r) {
    precise float32 tail = 1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0 + r * (1.0 / 5040.0)));
    precise float32 sum = r + r * r * (0.5 + r * (1.0 / 6.0 + r * tail));
    return sum;
}
// The result is 2r / (c - r), where c = r coth(r / 2). The series of c has only even powers, and
// converges much faster than that of exp.
float64 expm1_near_zero(float64 r) {
    float64 square = op_multiply(r, r);
    precise float32 z = to_float32(square);
    precise float32 tail = z * (1.0 / 15120.0 - z * (1.0 / 604800.0 - z * (1.0 / 23950080.0)));
    float64 c = op_add(float64_of_words(0x16c16c17u, 0xbf66c16cu), to_float64(tail));  // -1/360
    c = horner_step(float64_of_words(0x55555555u, 0x3fc55555u), square, c);  // 1/6
    c = horner_step(to_float64(2.0), square, c);
    return op_divide(op_add(r, r), op_subtract(c, r));
}

// The rest are for log(1 + f), where 1 + f is between sqrt(1/2) and sqrt(2). With s = f / (2 + f),
// that is 2 artanh(s) = 2s + 2s^3 / 3 + 2s^5 / 5 + ...

// This is f - log(1 + f). It is small beside f, so its rounding errors matter less.
float32 log1p_shortfall(float32 f) {
    precise float32 s = f / (2.0 + f), z = s * s;
    precise float32 tail = z * (2.0 / 3.0 + z * (2.0 / 5.0 + z * (2.0 / 7.0 + z * (2.0 / 9.0))));
    precise float32 shortfall = s * (f - tail);
    return shortfall;
}
float32 log1p_near_zero(float32 f) { return op_subtract(f, log1p_shortfall(f)); }

// This needs nearly every bit, because a power multiplies its error by up to 745.
float64 log1p_near_zero(float64 f) {
    float64 s = op_divide(f, op_add(to_float64(2.0), f)), square = op_multiply(s, s);
    precise float32 z = to_float32(square);
    precise float32 tail = 2.0 / 15.0 + z * (2.0 / 17.0 + z * (2.0 / 19.0));
    tail = z * (2.0 / 11.0 + z * (2.0 / 13.0 + z * tail));
    float64 sum = op_add(float64_of_words(0x1c71c71cu, 0x3fcc71c7u), to_float64(tail));  // 2/9
    sum = horner_step(float64_of_words(0x92492492u, 0x3fd24924u), square, sum);  // 2/7
    sum = horner_step(float64_of_words(0x9999999au, 0x3fd99999u), square, sum);  // 2/5
    sum = horner_step(float64_of_words(0x55555555u, 0x3fe55555u), square, sum);  // 2/3
    return op_multiply(s, horner_step(to_float64(2.0), square, sum));
}
