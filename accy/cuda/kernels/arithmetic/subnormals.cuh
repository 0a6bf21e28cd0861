// The float32 operations that keep subnormals. CuPy compiles with -ftz=true, under which every
// plain operator, conversion and intrinsic takes them for zero. Inline PTX stays as it is written.
// C++ prefers these overloads to the shared templates with the same names.

#include "cpp/types.h"

// `plain` is the same operation in C++, for the emulator, which has no PTX.
// The asm is not volatile, so the compiler may still hoist it, share it or remove it.
#ifdef __CUDA_ARCH__
#define RETURN_PTX(Result, plain, ...) \
    Result result;                     \
    asm(__VA_ARGS__);                  \
    return result
#else
#define RETURN_PTX(Result, plain, ...) return plain
#endif

#define PTX_UNARY(name, plain, instruction)                                         \
    __device__ inline float32 name(float32 a) {                                     \
        RETURN_PTX(float32, plain, instruction " %0, %1;" : "=f"(result) : "f"(a)); \
    }
#define PTX_BINARY(name, plain, instruction)                                                    \
    __device__ inline float32 name(float32 a, float32 b) {                                      \
        RETURN_PTX(float32, plain, instruction " %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b)); \
    }
// An asm cannot give a predicate. The assembler drops the `selp` only if its result is tested at
// once, which returning a bool sees to.
#define PTX_TEST(name, plain, instruction)                                                \
    __device__ inline bool name(float32 a, float32 b) {                                   \
        RETURN_PTX(uint32, plain,                                                         \
                   "{ .reg .pred p;\n" instruction " p, %1, %2;\nselp.u32 %0, 1, 0, p; }" \
                   : "=r"(result) : "f"(a), "f"(b));                                      \
    }

// With an explicit `.rn`, the assembler never fuses a product and a sum.
PTX_BINARY(op_add, a + b, "add.rn.f32")
PTX_BINARY(op_subtract, a - b, "sub.rn.f32")
PTX_BINARY(op_multiply, a * b, "mul.rn.f32")
PTX_BINARY(op_divide, a / b, "div.rn.f32")
PTX_BINARY(rough_quotient, a / b, "div.approx.f32")
PTX_UNARY(op_sqrt, __builtin_sqrtf(a), "sqrt.rn.f32")
PTX_UNARY(op_floor, __builtin_floorf(a), "cvt.rmi.f32.f32")
PTX_TEST(op_equal, a == b, "setp.eq.f32")
PTX_TEST(op_not_equal, a != b, "setp.neu.f32")
PTX_TEST(op_less, a < b, "setp.lt.f32")
PTX_TEST(op_less_equal, a <= b, "setp.le.f32")

// The compiler may turn plain operations on the sign bit back into those that flush.
__device__ inline float32 op_negative(float32 a) {
    RETURN_PTX(float32, -a, "xor.b32 %0, %1, 0x80000000;" : "=f"(result) : "f"(a));
}
__device__ inline float32 op_absolute(float32 a) {
    RETURN_PTX(float32, __builtin_fabsf(a), "and.b32 %0, %1, 0x7fffffff;" : "=f"(result) : "f"(a));
}

__device__ inline float32 multiply_add(float32 a, float32 b, float32 c) {
    RETURN_PTX(float32, __builtin_fmaf(a, b, c),
               "fma.rn.f32 %0, %1, %2, %3;" : "=f"(result) : "f"(a), "f"(b), "f"(c));
}
__device__ inline float64 to_float64(float32 a) {
    RETURN_PTX(float64, a, "cvt.f64.f32 %0, %1;" : "=d"(result) : "f"(a));
}
__device__ inline float32 to_float32(float64 a) {
    RETURN_PTX(float32, a, "cvt.rn.f32.f64 %0, %1;" : "=f"(result) : "d"(a));
}

// Casts to integers and to float16 need no overload, as a subnormal becomes a zero there anyway.

__device__ inline uint32 to_bool(float32 a) { return op_not_equal(a, 0); }
__device__ inline uint32 op_isnan(float32 a) { return op_not_equal(a, a); }
__device__ inline uint32 op_isfinite(float32 a) {
    return op_less(op_absolute(a), __uint_as_float(0x7f800000u));
}

// A subnormal has no exponent of its own until it is scaled.
__device__ inline bool is_below_normal(float32 a) { return op_less(op_absolute(a), 0x1p-126f); }
__device__ inline uint32 normal_bits(float32 a) {
    return __float_as_uint(op_multiply(a, is_below_normal(a) ? 0x1p24f : 1));
}
__device__ inline int32 op_exponent(float32 a) {
    const int32 exponent = int32(normal_bits(a) >> 23 & 255) - 126 - 24 * is_below_normal(a);
    return to_bool(a) & op_isfinite(a) ? exponent : 0;
}
__device__ inline float32 op_fraction(float32 a) {
    const float32 fraction = __uint_as_float((normal_bits(a) & 0x807fffffu) | 126 << 23);
    return to_bool(a) & op_isfinite(a) ? fraction : a;
}

// One float cannot hold every power of two that is needed, so this multiplies by three. The most
// extreme comes last: then only that product is rounded, unless the result is zero in any case.
__device__ inline float32 op_ldexp(float32 a, int32 exponent) {
    auto within = [](int32 n) { return n < -100 ? -100 : n > 100 ? 100 : n; };
    auto two_to = [](int32 n) { return __uint_as_float((n + 127) << 23); };
    const int32 last = within(exponent), middle = within(exponent - last);
    const int32 first = within(exponent - last - middle);
    return op_multiply(op_multiply(op_multiply(a, two_to(first)), two_to(middle)), two_to(last));
}
