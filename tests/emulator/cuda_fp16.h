// As much of CUDA's __half as the kernels use.

extern "C" float emulator_from_half(unsigned short bits);
extern "C" unsigned short emulator_to_half(float value);

// Rounded to an odd last bit, a float still rounds to the nearest half.
inline float emulator_to_odd(double value) {
    float near = value;
    if (near == value || !__builtin_isfinite(near)) return near;
    unsigned bits;
    memcpy(&bits, &near, sizeof bits);
    bits = (bits - (fabs(near) > fabs(value))) | 1;
    memcpy(&near, &bits, sizeof bits);
    return near;
}

struct __half {
    unsigned short bits;
    __half() = default;
    __half(float value) : bits(emulator_to_half(value)) {}
    __half(double value) : __half(emulator_to_odd(value)) {}
    operator float() const { return emulator_from_half(bits); }
};
