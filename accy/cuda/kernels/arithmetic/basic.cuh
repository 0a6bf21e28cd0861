// The arithmetic that a GPU does in its own way. The rest is shared with the CPU.

#include "cpp/types.h"

// The compiler would fuse a plain product and a plain sum, which rounds once where NumPy rounds
// twice. It never fuses these intrinsics.
__device__ inline float32 op_add(float32 a, float32 b) { return __fadd_rn(a, b); }
__device__ inline float64 op_add(float64 a, float64 b) { return __dadd_rn(a, b); }
__device__ inline float32 op_subtract(float32 a, float32 b) { return __fsub_rn(a, b); }
__device__ inline float64 op_subtract(float64 a, float64 b) { return __dsub_rn(a, b); }
__device__ inline float32 op_multiply(float32 a, float32 b) { return __fmul_rn(a, b); }
__device__ inline float64 op_multiply(float64 a, float64 b) { return __dmul_rn(a, b); }

// What the product of two fractions lost when it was rounded, relative to that product.
template <class Float>
__device__ inline float32 op_product_error(Float a, Float b, Float product) {
    float32 error = __fdividef(float32(fma(a, b, -product)), float32(product));
    return error == error ? error : 0;
}

// CuPy compiles with subnormal float32 flushed, so that a comparison takes them for zero. These
// integers are in the same order as the numbers, and both zeros give the same one.
__device__ inline int32 ordinal_of(float32 a) {
    int32 magnitude = __float_as_uint(a) & 0x7fffffffu;
    return int32(__float_as_uint(a)) < 0 ? -magnitude : magnitude;
}
__device__ inline uint32 op_equal(float32 a, float32 b) {
    return a == b && ordinal_of(a) == ordinal_of(b);
}
__device__ inline uint32 op_not_equal(float32 a, float32 b) { return !op_equal(a, b); }
__device__ inline uint32 op_less(float32 a, float32 b) {
    return a <= b && ordinal_of(a) < ordinal_of(b);
}
__device__ inline uint32 op_less_equal(float32 a, float32 b) {
    return a <= b && ordinal_of(a) <= ordinal_of(b);
}
__device__ inline uint32 to_bool(float32 a) { return ordinal_of(a) != 0; }
// A conversion, as before a comparison with a float64, would flush them too.
__device__ inline float64 to_float64(float32 a) {
    int32 ordinal = ordinal_of(a);
    bool is_subnormal = ordinal != 0 && -0x800000 < ordinal && ordinal < 0x800000;
    return is_subnormal ? ordinal * 0x1p-149 : float64(a);
}

struct Words {
    uint32 bits;
    __device__ uint32 operator[](int) const { return bits; }
};
__device__ inline Words words_of(float32 a) { return {__float_as_uint(a)}; }

#include "cpp/basic.h"
