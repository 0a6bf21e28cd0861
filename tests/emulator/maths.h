// The mathematical functions that CUDA has without a header. <math.h> is slow to compile.

inline float fabs(float value) { return __builtin_fabsf(value); }
inline double fabs(double value) { return __builtin_fabs(value); }
inline float frexp(float value, int* exponent) { return __builtin_frexpf(value, exponent); }
inline float ldexp(float value, int exponent) { return __builtin_ldexpf(value, exponent); }
extern "C" double frexp(double value, int* exponent);
extern "C" double ldexp(double value, int exponent);

inline float __uint_as_float(unsigned bits) {
    float value;
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}
