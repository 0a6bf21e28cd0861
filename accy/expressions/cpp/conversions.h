// `to_<dtype>(value)` converts as NumPy's `astype` does, and returns that dtype's carrier.
// accy/expressions/casts.py has the rule for a float that an integer cannot hold.

#include "cpp/types.h"
#include "cpp/floats.h"

// These reinterpret bits, and convert nothing.
__device__ inline uint32 uint32_of_words(uint32 low, uint32) { return low; }
__device__ inline int32 int32_of_words(uint32 low, uint32) { return low; }
__device__ inline uint64 uint64_of_words(uint32 low, uint32 high) {
    return uint64(high) << 32 | low;
}
__device__ inline int64 int64_of_words(uint32 low, uint32 high) {
    return uint64_of_words(low, high);
}
__device__ inline float32 float32_of_words(uint32 low, uint32) { return __uint_as_float(low); }
__device__ inline float64 float64_of_words(uint32 low, uint32 high) {
    return __longlong_as_double(int64_of_words(low, high));
}

template <class T>
__device__ inline uint32 to_bool(T a) { return a != 0; }

// An integer wraps.
template <class Integer, class T>
__device__ inline Integer to_integer(T a) { return Integer(a); }

// A float out of range gives the nearer limit, and NaN gives 0. C++ leaves both undefined.
template <class Integer, class Float>
__device__ inline Integer saturated(Float a) {
    constexpr bool IS_SIGNED = Integer(-1) < Integer(1);
    constexpr Integer MOST = ~0ull >> (64 - 8 * sizeof(Integer) + IS_SIGNED), LEAST = ~MOST;
    constexpr Float BEYOND = 2 * Float(MOST / 2 + 1);
    const Integer whole = Integer((a > Float(LEAST)) & (a < BEYOND) ? a : 0);
    return whole | (a <= Float(LEAST) ? LEAST : 0) | (a >= BEYOND ? MOST : 0);
}
template <class Integer>
__device__ inline Integer to_integer(float32 a) { return saturated<Integer>(a); }
template <class Integer>
__device__ inline Integer to_integer(float64 a) { return saturated<Integer>(a); }

template <class T>
__device__ inline uint64 to_uint64(T a) { return to_integer<uint64>(a); }
template <class T>
__device__ inline int64 to_int64(T a) { return to_integer<int64>(a); }
template <class T>
__device__ inline uint32 to_uint32(T a) { return to_integer<uint32>(a); }
template <class T>
__device__ inline int32 to_int32(T a) { return to_integer<int32>(a); }
template <class T>
__device__ inline uint32 to_uint16(T a) { return uint16(to_int32(a)); }
template <class T>
__device__ inline int32 to_int16(T a) { return int16(to_int32(a)); }
template <class T>
__device__ inline uint32 to_uint8(T a) { return uint8(to_int32(a)); }
template <class T>
__device__ inline int32 to_int8(T a) { return int8(to_int32(a)); }

template <class T>
__device__ inline float64 to_float64(T a) { return float64(a); }
template <class T>
__device__ inline float32 to_float32(T a) { return float32(a); }

// Adding a large power of two rounds away the bits that a half lacks, of which a Float has
// `spare_bits`. This avoids cuda_fp16.h, which is slow to compile.
template <int spare_bits, class Float>
__device__ inline float32 round_to_half(Float a) {
    constexpr float32 least_normal = 0x1p-14f, greatest = 65504;
    float32 bounded = fmin(fmax(float32(fabs(a)), least_normal), greatest);
    float32 leading_digit = __uint_as_float(__float_as_uint(bounded) & 0x7f800000u);
    Float large = leading_digit * float32(1ull << spare_bits);
    Float rounded = op_subtract(op_add(fabs(a), large), large);
    return copysign(rounded > greatest ? FLOAT32_INFINITY : float32(rounded), float32(a));
}

// An integer in the range of float16 is exact in float32. A float64 would be rounded twice there.
template <class T>
__device__ inline float32 to_float16(T a) { return round_to_half<13>(float32(a)); }
__device__ inline float32 to_float16(float64 a) { return round_to_half<42>(a); }
