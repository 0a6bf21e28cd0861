// The six types that carry values. A narrower dtype travels in the 32-bit type of its kind.
// The device need not have any 64-bit type, so those are pairs of words, with the low one first.
// Where it has one, arithmetic packs a pair into it, which costs a GPU nothing.

#ifdef NATIVE_int64
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#endif

struct Double { uvec2 bits; };

#define uint32 uint
#define int32 int
#define uint64 uvec2
#define int64 ivec2
#define float32 float
#define float64 Double

// GLSL's own conversions of halves may flush subnormals, and may round towards zero.
float from_half(uint bits) {
    uint magnitude = bits & 0x7fffu;
    uint bias = magnitude >= 0x7c00u ? 0x70000000u : 0x38000000u;
    uint widened = magnitude < 0x400u ? floatBitsToUint(float(magnitude) * 5.9604644775390625e-8)
                                      : (magnitude << 13) + bias;
    return uintBitsToFloat(widened | (bits & 0x8000u) << 16);
}

uint to_half(float value) {
    uint bits = floatBitsToUint(value), magnitude = bits & 0x7fffffffu;
    uint normal = (magnitude - 0x38000000u + 0xfffu + (magnitude >> 13 & 1u)) >> 13;
    uint subnormal = uint(roundEven(uintBitsToFloat(min(magnitude, 0x38800000u)) * 16777216.0));
    uint narrowed = magnitude > 0x7f800000u   ? 0x7e00u
                    : magnitude < 0x38800000u ? subnormal
                                              : min(normal, 0x7c00u);
    return narrowed | bits >> 16 & 0x8000u;
}
