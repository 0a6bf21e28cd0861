// The mathematical functions that CUDA has without a header. <math.h> is slow to compile.

// The double form of each is the C library's own, and the float form is an overload of it.
#define EMULATOR_UNARY(name)        \
    extern "C" double name(double); \
    inline float name(float a) { return __builtin_##name##f(a); }
#define EMULATOR_BINARY(name)               \
    extern "C" double name(double, double); \
    inline float name(float a, float b) { return __builtin_##name##f(a, b); }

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
inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline float __fdividef(float a, float b) { return a / b; }

inline float frexp(float value, int* exponent) { return __builtin_frexpf(value, exponent); }
inline float ldexp(float value, int exponent) { return __builtin_ldexpf(value, exponent); }
extern "C" double frexp(double value, int* exponent);
extern "C" double ldexp(double value, int exponent);

inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dsub_rn(double a, double b) { return a - b; }
inline double __dmul_rn(double a, double b) { return a * b; }

inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
inline long long __double_as_longlong(double value) { return __builtin_bit_cast(long long, value); }
