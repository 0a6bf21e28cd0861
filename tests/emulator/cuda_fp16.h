// As much of CUDA's __half as the kernels use.

extern "C" float emulator_from_half(unsigned short bits);
extern "C" unsigned short emulator_to_half(float value);

struct __half {
    unsigned short bits;
    __half() = default;
    __half(float value) : bits(emulator_to_half(value)) {}
    operator float() const { return emulator_from_half(bits); }
};
