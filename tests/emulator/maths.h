// The mathematical functions that CUDA has without a header. <math.h> is slow to compile.

// CuPy compiles with -ftz=true, so the float forms flush subnormal operands and results. Plain
// operators would too, which only the PTX shows: see tests/cuda/test_compile.py.
inline float emulator_flush(float a) {
    return __builtin_fabsf(a) < 0x1p-126f ? __builtin_copysignf(0, a) : a;
}

// The double form of each is the C library's own, and the float form is an overload of it.
#define EMULATOR_UNARY(name)        \
    extern "C" double name(double); \
    inline float name(float a) { return emulator_flush(__builtin_##name##f(emulator_flush(a))); }
#define EMULATOR_BINARY(name)                                                             \
    extern "C" double name(double, double);                                               \
    inline float name(float a, float b) {                                                 \
        return emulator_flush(__builtin_##name##f(emulator_flush(a), emulator_flush(b))); \
    }

EMULATOR_UNARY(exp)
EMULATOR_UNARY(fabs)
EMULATOR_UNARY(floor)
EMULATOR_UNARY(log)
EMULATOR_UNARY(log1p)
EMULATOR_UNARY(sqrt)
EMULATOR_UNARY(tanh)
EMULATOR_BINARY(copysign)
EMULATOR_BINARY(fmax)
EMULATOR_BINARY(fmin)
EMULATOR_BINARY(fmod)
EMULATOR_BINARY(pow)

extern "C" double fma(double, double, double);
extern "C" double frexp(double value, int* exponent);
extern "C" double ldexp(double value, int exponent);

inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dsub_rn(double a, double b) { return a - b; }
inline double __dmul_rn(double a, double b) { return a * b; }

inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
inline long long __double_as_longlong(double value) { return __builtin_bit_cast(long long, value); }
