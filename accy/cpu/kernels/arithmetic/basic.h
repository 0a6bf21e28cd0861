// The arithmetic that the CPU does in its own way. The rest is shared with CUDA.

#include "cpp/types.h"

// The compiler is told never to fuse a product and a sum.
inline float32 op_add(float32 a, float32 b) { return a + b; }
inline float64 op_add(float64 a, float64 b) { return a + b; }
inline float32 op_subtract(float32 a, float32 b) { return a - b; }
inline float64 op_subtract(float64 a, float64 b) { return a - b; }
inline float32 op_multiply(float32 a, float32 b) { return a * b; }
inline float64 op_multiply(float64 a, float64 b) { return a * b; }
// Signed integers wrap under -fwrapv, so they need no casts to unsigned. With those, GCC 12.2
// may vectorise a loop of several running totals, and then use a total that it no longer updates.
inline int32 op_add(int32 a, int32 b) { return a + b; }
inline int64 op_add(int64 a, int64 b) { return a + b; }
inline int32 op_subtract(int32 a, int32 b) { return a - b; }
inline int64 op_subtract(int64 a, int64 b) { return a - b; }
inline int32 op_multiply(int32 a, int32 b) { return a * b; }
inline int64 op_multiply(int64 a, int64 b) { return a * b; }
inline float32 op_negative(float32 a) { return -a; }
inline float64 op_negative(float64 a) { return -a; }
inline float32 op_absolute(float32 a) { return __builtin_fabsf(a); }
inline float64 op_absolute(float64 a) { return __builtin_fabs(a); }

// A loop works out the reciprocal once, and can be vectorised. It is exact for any `a` below 2^50.
inline Index op_index_divide(Index a, Index b) {
    if (__builtin_constant_p(b)) return a / b;
    return int64((int64(a & ((1ull << 50) - 1)) + 0.5) * (1.0 / int64(b)));
}

// What the product of two fractions lost when it was rounded, relative to that product.
inline float32 op_product_error(float64 a, float64 b, float64 product) {
    const float32 error = __builtin_fma(a, b, -product) / product;
    return error == error ? error : 0;
}

// A compiler may make branches of choices by `?:`, and then not vectorise.
template <class T>
inline T op_where(uint32 condition, T a, T b) {
    const auto mask = -decltype(as_word(a))(condition != 0);
    return with_bits<T>((as_word(a) & mask) | (as_word(b) & ~mask));
}

// Each choice is one instruction, and gives its second operand for a tie or a NaN. So the two differ
// only for zeros of both signs, whose bits put -0 below 0, and for a NaN, whose bits then win.
template <class Float>
inline Float least_float(Float a, Float b) {
    return with_bits<Float>(as_word(a < b ? a : b) | as_word(b < a ? b : a));
}
template <class Float>
inline Float greatest_float(Float a, Float b) {
    const auto one = as_word(b < a ? a : b), other = as_word(a < b ? b : a);
    return with_bits<Float>((one | other) ^ ((one ^ other) & as_word(-Float(0))));
}
inline float32 op_minimum(float32 a, float32 b) { return least_float(a, b); }
inline float64 op_minimum(float64 a, float64 b) { return least_float(a, b); }
inline float32 op_maximum(float32 a, float32 b) { return greatest_float(a, b); }
inline float64 op_maximum(float64 a, float64 b) { return greatest_float(a, b); }

struct Words {
    uint64 bits;
    uint32 operator[](int k) const { return bits >> 32 * k; }
};
template <class T>
inline Words words_of(T value) {
    return {as_word(value)};
}

// The functions that CUDA has without a header. Their namespace keeps them from the C library's.
namespace maths {

#define BUILT_IN(name)                             \
    template <class... Rest>                       \
    inline float32 name(float32 a, Rest... rest) { \
        return __builtin_##name##f(a, rest...);    \
    }                                              \
    template <class... Rest>                       \
    inline float64 name(float64 a, Rest... rest) { \
        return __builtin_##name(a, rest...);       \
    }

BUILT_IN(copysign)
BUILT_IN(fabs)
BUILT_IN(floor)
BUILT_IN(fmod)
BUILT_IN(pow)
BUILT_IN(sqrt)

// These have no branches, and so vectorise.
template <class Float>
inline Float frexp(Float a, int32* exponent) {
    constexpr bool IS_WIDE = sizeof a == 8;
    constexpr int DIGITS = IS_WIDE ? 52 : 23, BIAS = IS_WIDE ? 1023 : 127;
    constexpr Float LEAST_NORMAL = IS_WIDE ? 0x1p-1022 : 0x1p-126;
    const bool is_tiny = fabs(a) < LEAST_NORMAL, is_ordinary = (a != 0) & (a - a == 0);
    const auto bits = as_word(a * op_where(is_tiny, Float(0x1p64), Float(1)));
    const auto power = (bits >> DIGITS & (2 * BIAS + 1)) - (BIAS - 1);
    *exponent = op_where(is_ordinary, int32(power) - 64 * is_tiny, 0);
    return op_where(is_ordinary, with_bits<Float>(bits - (power << DIGITS)), a);
}

inline int32 within(int32 exponent, int32 most) {
    return op_where(exponent < -most, -most, op_where(exponent > most, most, exponent));
}
inline float64 power_of_two(int32 exponent) {
    return with_bits<float64>(uint64(exponent + 1023) << 52);
}
inline float32 ldexp(float32 a, int32 exponent) { return a * power_of_two(within(exponent, 400)); }
inline float64 ldexp(float64 a, int32 exponent) {
    const int32 last = within(exponent, 1000), middle = within(exponent - last, 1000);
    const float64 first = power_of_two(within(exponent - last - middle, 1000));
    return a * first * power_of_two(middle) * power_of_two(last);
}

inline float32 fmin(float32 a, float32 b) { return a < b ? a : b; }
inline float32 fmax(float32 a, float32 b) { return a > b ? a : b; }
inline float32 __uint_as_float(uint32 bits) { return with_bits<float32>(bits); }
inline uint32 __float_as_uint(float32 a) { return with_bits<uint32>(a); }
inline float64 __longlong_as_double(int64 bits) { return with_bits<float64>(bits); }

}  // namespace maths

using namespace maths;

#include "cpp/basic.h"
