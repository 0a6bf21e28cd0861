// NumPy's integer arithmetic. Results wrap, and a division by zero gives zero.
// Signed arithmetic is done on unsigned words, because Metal leaves a signed overflow undefined.

#include "arithmetic/types.glsl"
#include "arithmetic/words.glsl"

#define op_bitwise_and(a, b) ((a) & (b))
#define op_bitwise_or(a, b) ((a) | (b))
#define op_bitwise_xor(a, b) ((a) ^ (b))
#define op_invert(a) (~(a))

uint32 op_add(uint32 a, uint32 b) { return a + b; }
int32 op_add(int32 a, int32 b) { return int32(uint32(a) + uint32(b)); }
uint64 op_add(uint64 a, uint64 b) { return add64(a, b); }
int64 op_add(int64 a, int64 b) { return int64(add64(uint64(a), uint64(b))); }

uint32 op_subtract(uint32 a, uint32 b) { return a - b; }
int32 op_subtract(int32 a, int32 b) { return int32(uint32(a) - uint32(b)); }
uint64 op_subtract(uint64 a, uint64 b) { return subtract64(a, b); }
int64 op_subtract(int64 a, int64 b) { return int64(subtract64(uint64(a), uint64(b))); }

uint32 op_multiply(uint32 a, uint32 b) { return a * b; }
int32 op_multiply(int32 a, int32 b) { return int32(uint32(a) * uint32(b)); }
uint64 op_multiply(uint64 a, uint64 b) { return multiply64(a, b); }
int64 op_multiply(int64 a, int64 b) { return int64(multiply64(uint64(a), uint64(b))); }

uint32 op_negative(uint32 a) { return 0u - a; }
int32 op_negative(int32 a) { return int32(0u - uint32(a)); }
uint64 op_negative(uint64 a) { return negate64(a); }
int64 op_negative(int64 a) { return int64(negate64(uint64(a))); }

uint32 op_absolute(uint32 a) { return a; }
int32 op_absolute(int32 a) { return a < 0 ? op_negative(a) : a; }
uint64 op_absolute(uint64 a) { return a; }
int64 op_absolute(int64 a) { return a.y < 0 ? op_negative(a) : a; }

uint32 op_equal(uint32 a, uint32 b) { return uint32(a == b); }
uint32 op_equal(int32 a, int32 b) { return uint32(a == b); }
uint32 op_equal(uint64 a, uint64 b) { return uint32(a == b); }
uint32 op_equal(int64 a, int64 b) { return uint32(a == b); }

bool signed_less64(int64 a, int64 b) { return a.y == b.y ? uint(a.x) < uint(b.x) : a.y < b.y; }

uint32 op_less(uint32 a, uint32 b) { return uint32(a < b); }
uint32 op_less(int32 a, int32 b) { return uint32(a < b); }
uint32 op_less(uint64 a, uint64 b) { return uint32(less64(a, b)); }
uint32 op_less(int64 a, int64 b) { return uint32(signed_less64(a, b)); }

uint32 op_less_equal(uint32 a, uint32 b) { return uint32(a <= b); }
uint32 op_less_equal(int32 a, int32 b) { return uint32(a <= b); }
uint32 op_less_equal(uint64 a, uint64 b) { return uint32(!less64(b, a)); }
uint32 op_less_equal(int64 a, int64 b) { return uint32(!signed_less64(b, a)); }

uint32 op_minimum(uint32 a, uint32 b) { return min(a, b); }
int32 op_minimum(int32 a, int32 b) { return min(a, b); }
uint64 op_minimum(uint64 a, uint64 b) { return less64(a, b) ? a : b; }
int64 op_minimum(int64 a, int64 b) { return signed_less64(a, b) ? a : b; }

uint32 op_maximum(uint32 a, uint32 b) { return max(a, b); }
int32 op_maximum(int32 a, int32 b) { return max(a, b); }
uint64 op_maximum(uint64 a, uint64 b) { return less64(b, a) ? a : b; }
int64 op_maximum(int64 a, int64 b) { return signed_less64(b, a) ? a : b; }

// A count that is negative, or not less than the width, shifts every bit out.
uint32 op_left_shift(uint32 a, uint32 places) { return places < 32u ? a << (places & 31u) : 0u; }
int32 op_left_shift(int32 a, int32 places) {
    return int32(op_left_shift(uint32(a), uint32(places)));
}
uint64 op_left_shift(uint64 a, uint64 places) {
    return less64(places, uint64(64u, 0u)) ? shift_left64(a, int(places.x)) : uint64(0u);
}
int64 op_left_shift(int64 a, int64 places) {
    return int64(op_left_shift(uint64(a), uint64(places)));
}

uint32 op_right_shift(uint32 a, uint32 places) { return places < 32u ? a >> (places & 31u) : 0u; }
int32 op_right_shift(int32 a, int32 places) { return a >> min(uint32(places), 31u); }
uint64 op_right_shift(uint64 a, uint64 places) {
    return less64(places, uint64(64u, 0u)) ? shift_right64(a, int(places.x)) : uint64(0u);
}
int64 op_right_shift(int64 a, int64 places) {
    int signs = a.y >> 31;
    return int64(op_right_shift(uint64(a ^ signs), uint64(places))) ^ signs;
}

// The caller knows that this divisor is not zero.
uint32 op_index_divide(uint32 a, uint32 b) { return a / b; }

uint32 op_floor_divide(uint32 a, uint32 b) { return b == 0u ? 0u : a / max(b, 1u); }
uint64 op_floor_divide(uint64 a, uint64 b) { return b == uint64(0u) ? b : divide64(a, b).quotient; }

// Where the signs differ, the floor of the quotient is -1 - (|a| - 1) / |b|.
int32 op_floor_divide(int32 a, int32 b) {
    bool is_negative = (a ^ b) < 0 && a != 0 && b != 0;
    uint32 dividend = uint32(op_absolute(a)) - uint32(is_negative);
    int32 quotient = int32(op_floor_divide(dividend, uint32(op_absolute(b))));
    return is_negative ? ~quotient : quotient;
}
int64 op_floor_divide(int64 a, int64 b) {
    bool is_negative = (a.y ^ b.y) < 0 && a != int64(0) && b != int64(0);
    uint64 dividend = subtract64(uint64(op_absolute(a)), uint64(is_negative, 0u));
    int64 quotient = int64(op_floor_divide(dividend, uint64(op_absolute(b))));
    return is_negative ? ~quotient : quotient;
}

#define DEFINE_INTEGER_REMAINDER(Integer)                                                    \
    Integer op_remainder(Integer a, Integer b) {                                             \
        return b == Integer(0) ? b : op_subtract(a, op_multiply(op_floor_divide(a, b), b));  \
    }
DEFINE_INTEGER_REMAINDER(uint32)
DEFINE_INTEGER_REMAINDER(int32)
DEFINE_INTEGER_REMAINDER(uint64)
DEFINE_INTEGER_REMAINDER(int64)

// Powers come from repeated squaring. Each iteration takes four bits, so that there are few.
uint32 op_power(uint32 base, uint32 exponent) {
    uint32 power = 1u;
    for (; exponent != 0u; exponent >>= 4) {
        [[unroll]] for (int bit = 0; bit < 4; bit++) {
            power *= (exponent >> bit & 1u) != 0u ? base : 1u;
            base *= base;
        }
    }
    return power;
}
uint64 op_power(uint64 base, uint64 exponent) {
    uint64 power = uint64(1u, 0u);
    for (; exponent != uint64(0u); exponent = shift_right64(exponent, 4)) {
        [[unroll]] for (int bit = 0; bit < 4; bit++) {
            power = multiply64(power, (exponent.x >> bit & 1u) != 0u ? base : uint64(1u, 0u));
            base = multiply64(base, base);
        }
    }
    return power;
}

// NumPy refuses a negative exponent. A kernel cannot, so it takes that exponent as zero.
int32 op_power(int32 base, int32 exponent) {
    return int32(op_power(uint32(base), uint32(max(exponent, 0))));
}
int64 op_power(int64 base, int64 exponent) {
    return int64(op_power(uint64(base), exponent.y < 0 ? uint64(0u) : uint64(exponent)));
}
