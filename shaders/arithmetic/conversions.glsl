// `to_<dtype>(value)` converts as NumPy's `astype` does, and returns that dtype's carrier.
// accy/expressions/casts.py has the rule for a float that an integer cannot hold.

#include "arithmetic/types.glsl"
#include "arithmetic/integers.glsl"
#include "arithmetic/float32.glsl"
#include "arithmetic/float64.glsl"

// These reinterpret bits, and convert nothing.
uint32 uint32_of_words(uint32 low, uint32 high) { return low; }
int32 int32_of_words(uint32 low, uint32 high) { return int32(low); }
uint64 uint64_of_words(uint32 low, uint32 high) { return uint64(low, high); }
int64 int64_of_words(uint32 low, uint32 high) { return int64(low, high); }
float32 float32_of_words(uint32 low, uint32 high) { return uintBitsToFloat(low); }
float64 float64_of_words(uint32 low, uint32 high) { return Double(uvec2(low, high)); }

uvec2 words_of(uint32 a) { return uvec2(a, 0u); }
uvec2 words_of(int32 a) { return uvec2(a, 0u); }
uvec2 words_of(uint64 a) { return a; }
uvec2 words_of(int64 a) { return uvec2(a); }
uvec2 words_of(float32 a) { return uvec2(floatBitsToUint(a), 0u); }
uvec2 words_of(float64 a) { return a.bits; }

uint32 to_bool(uint32 a) { return uint32(a != 0u); }
uint32 to_bool(int32 a) { return uint32(a != 0); }
uint32 to_bool(uint64 a) { return uint32(a != uint64(0u)); }
uint32 to_bool(int64 a) { return uint32(a != int64(0)); }
uint32 to_bool(float32 a) { return uint32(!float_is_zero(a)); }
uint32 to_bool(float64 a) { return uint32(!float_is_zero(a)); }

uint64 to_uint64(uint32 a) { return uint64(a, 0u); }
uint64 to_uint64(int32 a) { return uint64(a, a >> 31); }
uint64 to_uint64(uint64 a) { return a; }
uint64 to_uint64(int64 a) { return uint64(a); }

// An integer wraps. The compiler drops the work on the high word where only the low one is used.
#define DEFINE_WRAPPING(Integer)                                                             \
    int64 to_int64(Integer a) { return int64(to_uint64(a)); }                                \
    uint32 to_uint32(Integer a) { return to_uint64(a).x; }                                   \
    int32 to_int32(Integer a) { return int32(to_uint32(a)); }
DEFINE_WRAPPING(uint32)
DEFINE_WRAPPING(int32)
DEFINE_WRAPPING(uint64)
DEFINE_WRAPPING(int64)

// These round a magnitude towards zero, and wrap it to 64 bits. An infinity or a NaN gives 0.
uint64 whole_part(uvec2 digits, int exponent) {
    return exponent < 0    ? shift_right64(digits, min(-exponent, 63))
           : exponent < 64 ? shift_left64(digits, exponent)
                           : uint64(0u);
}
uint64 whole_part(float32 a) { return whole_part(uvec2(significand_of(a), 0u), last_place_of(a)); }
uint64 whole_part(float64 a) { return whole_part(significand_of(a), last_place_of(a)); }

// Whether a magnitude is at least 2^exponent. That of a NaN is not.
bool reaches(float32 a, int exponent) {
    return last_place_of(a) + 23 >= exponent && !float_is_nan(a);
}
bool reaches(float64 a, int exponent) {
    return last_place_of(a) + 52 >= exponent && !float_is_nan(a);
}

// A float out of range gives the nearer limit, and NaN gives 0.
#define DEFINE_SATURATING(Float)                                                             \
    uint64 to_uint64(Float a) {                                                              \
        uint64 magnitude = reaches(a, 64) ? uint64(~0u) : whole_part(a);                     \
        return sign_bit_of(a) != 0u ? uint64(0u) : magnitude;                                \
    }                                                                                        \
    uint32 to_uint32(Float a) {                                                              \
        uint32 magnitude = reaches(a, 32) ? ~0u : whole_part(a).x;                           \
        return sign_bit_of(a) != 0u ? 0u : magnitude;                                        \
    }                                                                                        \
    int64 to_int64(Float a) {                                                                \
        uint64 whole = whole_part(a), most = uint64(~0u, ~SIGN_BIT);                         \
        uint64 positive = reaches(a, 63) ? most : whole;                                     \
        uint64 negative = reaches(a, 63) ? ~most : negate64(whole);                          \
        return int64(sign_bit_of(a) != 0u ? negative : positive);                            \
    }                                                                                        \
    int32 to_int32(Float a) {                                                                \
        uint32 whole = whole_part(a).x, most = ~SIGN_BIT;                                    \
        uint32 positive = reaches(a, 31) ? most : whole;                                     \
        uint32 negative = reaches(a, 31) ? ~most : 0u - whole;                               \
        return int32(sign_bit_of(a) != 0u ? negative : positive);                            \
    }
DEFINE_SATURATING(float32)
DEFINE_SATURATING(float64)

#define to_uint16(a) (uint32(to_int32(a)) & 0xffffu)
#define to_int16(a) bitfieldExtract(to_int32(a), 0, 16)
#define to_uint8(a) (uint32(to_int32(a)) & 0xffu)
#define to_int8(a) bitfieldExtract(to_int32(a), 0, 8)

// Gives the bits of digits x 2^exponent as a float64. One word of digits needs no rounding.
uvec2 widen_to_float64(uint digits, int exponent) {
    int top = findMSB(digits | 1u);
    uint normalised = digits << 31 - top;
    // The leading digit adds one to the exponent's field.
    uint field = digits == 0u ? 0u : uint(exponent + top + 1022);
    return uvec2(normalised << 21, (normalised >> 11) + (field << 20));
}

float64 to_float64(uint32 a) { return Double(widen_to_float64(a, 0)); }
float64 to_float64(int32 a) {
    return signed_double(widen_to_float64(uint32(op_absolute(a)), 0), uint(a) & SIGN_BIT);
}
float64 to_float64(uint64 a) { return Double(round_to_float64(a, 0)); }
float64 to_float64(int64 a) {
    return signed_double(round_to_float64(uint64(op_absolute(a)), 0), uint(a.y) & SIGN_BIT);
}
float64 to_float64(float32 a) {
    uvec2 magnitude = widen_to_float64(significand_of(a), last_place_of(a));
    if (!float_is_finite(a)) magnitude |= FLOAT64_INFINITY_BITS;
    return signed_double(magnitude, sign_bit_of(a));
}
float64 to_float64(float64 a) { return a; }

float32 to_float32(uint32 a) { return float32(a); }
float32 to_float32(int32 a) { return float32(a); }
float32 to_float32(uint64 a) { return uintBitsToFloat(round_to_float32(a, 0)); }
float32 to_float32(int64 a) {
    return uintBitsToFloat(round_to_float32(uint64(op_absolute(a)), 0) | uint(a.y) & SIGN_BIT);
}
float32 to_float32(float32 a) { return a; }
float32 to_float32(float64 a) {
    // An infinity or a NaN overflows to infinity, and one more bit makes that a NaN.
    uint magnitude = round_to_float32(significand_of(a), last_place_of(a));
    return uintBitsToFloat(magnitude | uint(float_is_nan(a)) << 22 | sign_bit_of(a));
}

// An integer in the range of float16 is exact in float32. A float64 would be rounded twice there.
float32 to_float16(float32 a) { return from_half(to_half(a)); }
float32 to_float16(uint32 a) { return to_float16(to_float32(a)); }
float32 to_float16(int32 a) { return to_float16(to_float32(a)); }
float32 to_float16(uint64 a) { return to_float16(to_float32(a)); }
float32 to_float16(int64 a) { return to_float16(to_float32(a)); }
float32 to_float16(float64 a) {
    uint magnitude = round_to_float16(significand_of(a), last_place_of(a));
    return from_half(magnitude | uint(float_is_nan(a)) << 9 | sign_bit_of(a) >> 16);
}
