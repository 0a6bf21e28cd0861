// The accumulator `Acc`, and the operator on it: `combine`, with its `IDENTITY`.
// Operators are associative and commutative. `widen` turns any element into an Acc.

#include "casts.glsl"

// Where an exponent stops, so that two can be added.
#define FARTHEST (1 << 29)

#if defined(ACCUMULATOR_float32)
#define Acc float
#define widen to_float32
#define ZERO 0.0
#define HIGHEST INFINITY32
#define LOWEST uintBitsToFloat(0xff800000u)
Acc add(Acc a, Acc b) {
    precise float sum = a + b;  // Or the driver may reorder, and change the bits.
    return sum;
}
bool less(Acc a, Acc b) { return a < b; }
float upper_half(float value) { return uintBitsToFloat(floatBitsToUint(value) & ~0xfffu); }
// A GPU multiplies by the reciprocal, and 41 x (1 / 41) is not 1. So the quotient is corrected by
// what it leaves over, taken from products of 12 bits by 12, which are exact.
Acc divide(Acc total, uint count) {
    precise float n = float(count), rough = total / n;
    precise float a = upper_half(rough), b = rough - a, c = upper_half(n), d = n - c;
    precise float rest = total - a * c - a * d - b * c - b * d, quotient = rough + rest / n;
    return magnitude(quotient) < 0x7f800000u ? quotient : rough;
}

#elif defined(ACCUMULATOR_float64)
#define Acc Double
#define widen to_float64
#define ZERO Double(uvec2(0u))
#define HIGHEST Double(uvec2(0u, 0x7ff00000u))
#define LOWEST Double(uvec2(0u, 0xfff00000u))
uvec2 in_sequence(Acc a) { return a.bits.y < SIGN ? a.bits | uvec2(0u, SIGN) : ~a.bits; }
bool less(Acc a, Acc b) { return less64(in_sequence(a), in_sequence(b)); }

#elif defined(ACCUMULATOR_scaled32)
#define Acc Scaled
#define widen to_scaled32
#define ONE Scaled(0.5, 1)
Acc multiply(Acc a, Acc b) {
    precise float fraction = a.fraction * b.fraction;
    bool low = abs(fraction) < 0.5;
    int exponent = clamp(a.exponent + b.exponent - int(low), -FARTHEST, FARTHEST);
    return Scaled(low ? fraction + fraction : fraction, exponent);
}

#elif defined(ACCUMULATOR_scaled64)
#define Acc Real
#define widen to_scaled64
#define ONE Real(uvec2(0u, SIGN), -63, 1.0)
Acc multiply(Acc a, Acc b) {
    precise float kind = a.kind * b.kind;
    int exponent = clamp(a.exponent + b.exponent + 64, -FARTHEST, FARTHEST);
    return normalised(multiply_high(a.digits, b.digits), exponent, kind);
}

#elif defined(ACCUMULATOR_uint32) || defined(ACCUMULATOR_int32)
#ifdef ACCUMULATOR_uint32
#define Acc uint
#define HIGHEST ~0u
#else
#define Acc int
#define HIGHEST (0x7fffffff >> SPARE_BITS)
#endif
#define widen(value) Acc(to_uint32(value))
#define ZERO Acc(0)
#define ONE Acc(1)
#define LOWEST ~HIGHEST
Acc add(Acc a, Acc b) { return a + b; }
Acc multiply(Acc a, Acc b) { return a * b; }
bool less(Acc a, Acc b) { return a < b; }
bool is_nan(Acc a) { return false; }

#elif defined(ACCUMULATOR_uint64) || defined(ACCUMULATOR_int64)
#ifdef ACCUMULATOR_uint64
#define Acc uvec2
#define HIGHEST uvec2(~0u)
#else
#define Acc ivec2
#define HIGHEST ivec2(-1, 0x7fffffff)
#endif
#define widen(value) Acc(to_uint64(value))
#define ZERO Acc(0)
#define ONE Acc(1, 0)
#define LOWEST ~HIGHEST
#define add add64
#define multiply multiply64
bool less(Acc a, Acc b) { return a.y == b.y ? uint(a.x) < uint(b.x) : a.y < b.y; }
bool is_nan(Acc a) { return false; }
#endif

#if defined(OPERATOR_sum)
#define IDENTITY ZERO
Acc combine(Acc a, Acc b) { return add(a, b); }
#elif defined(OPERATOR_prod)
#define IDENTITY ONE
Acc combine(Acc a, Acc b) { return multiply(a, b); }
#elif defined(OPERATOR_min)
#define IDENTITY HIGHEST
Acc combine(Acc a, Acc b) { return is_nan(a) || !is_nan(b) && less(a, b) ? a : b; }
#elif defined(OPERATOR_max)
#define IDENTITY LOWEST
Acc combine(Acc a, Acc b) { return is_nan(a) || !is_nan(b) && less(b, a) ? a : b; }
#endif

// Combines element(begin), element(begin + stride), ... up to `end`, onto `total`. Taking them
// sixteen at a time keeps a float sum of a few thousand accurate.
#define FOLD(total, element, begin, end, stride)                                            \
    for (uint chunk = (begin); chunk < (end); chunk += 16u * (stride)) {                    \
        Acc part = IDENTITY;                                                                \
        for (uint at = chunk; at < min(end, chunk + 16u * (stride)); at += (stride)) {      \
            part = combine(part, widen(element(at)));                                       \
        }                                                                                   \
        total = combine(total, part);                                                       \
    }
