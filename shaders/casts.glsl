// `to_<dtype>(value)` converts as NumPy's `astype` does, to what that dtype's SET and PACK take.

#include "real.glsl"

uvec2 to_uint64(uint value) { return uvec2(value, 0u); }
uvec2 to_uint64(int value) { return uvec2(value, value >> 31); }
uvec2 to_uint64(uvec2 value) { return value; }
uvec2 to_uint64(ivec2 value) { return uvec2(value); }
uvec2 to_uint64(float value) { return truncated(to_real(value)); }
uvec2 to_uint64(Double value) { return truncated(to_real(value)); }
#define to_int64(value) ivec2(to_uint64(value))
#define to_uint32(value) to_uint64(value).x
#define to_int32(value) int(to_uint32(value))
#define to_uint16 to_uint32
#define to_int16 to_uint32
#define to_uint8 to_uint32
#define to_int8 to_uint32

uint to_bool(uint value) { return uint(value != 0u); }
uint to_bool(int value) { return uint(value != 0); }
uint to_bool(uvec2 value) { return to_bool(value.x | value.y); }
uint to_bool(ivec2 value) { return to_bool(value.x | value.y); }
uint to_bool(float value) { return to_bool(magnitude(value)); }
uint to_bool(Double value) { return to_bool(magnitude(value)); }

Double to_float64(Double value) { return value; }
Double to_float64(Real value) { return Double(pack(value, 52, 11)); }
Double to_float64(uint value) { return to_float64(to_real(value)); }
Double to_float64(int value) { return to_float64(to_real(value)); }
Double to_float64(uvec2 value) { return to_float64(to_real(value)); }
Double to_float64(ivec2 value) { return to_float64(to_real(value)); }
Double to_float64(float value) { return to_float64(to_real(value)); }

float to_float32(float value) { return value; }
float to_float32(uint value) { return float(value); }
float to_float32(int value) { return float(value); }
float to_float32(Real value) { return uintBitsToFloat(pack(value, 23, 8).x); }
float to_float32(uvec2 value) { return to_float32(to_real(value)); }
float to_float32(ivec2 value) { return to_float32(to_real(value)); }
float to_float32(Double value) { return to_float32(to_real(value)); }
float to_float32(Scaled value) {
    // In two steps, as `ldexp` is undefined where it would overflow.
    int exponent = clamp(value.exponent, -250, 250), first = exponent >> 1;
    precise float result = value.fraction * intBitsToFloat(first + 127 << 23)
                           * intBitsToFloat(exponent - first + 127 << 23);
    return result;
}

// Only a float64 would be rounded twice on its way through float32.
float to_float16(Double value) { return from_half(pack(to_real(value), 10, 5).x); }
float to_float16(float value) { return value; }
float to_float16(uint value) { return to_float32(value); }
float to_float16(int value) { return to_float32(value); }
float to_float16(uvec2 value) { return to_float32(value); }
float to_float16(ivec2 value) { return to_float32(value); }
float to_float16(Scaled value) { return to_float32(value); }

Scaled to_scaled32(Scaled value) { return value; }
Scaled to_scaled32(Real value) {
    precise float fraction = value.kind * uintBitsToFloat(0x3f000000u | value.digits.y << 1 >> 9);
    return Scaled(fraction, value.exponent + 64);
}
Scaled to_scaled32(float value) { return to_scaled32(to_real(value)); }
Scaled to_scaled32(uint value) { return to_scaled32(to_float32(value)); }
Scaled to_scaled32(int value) { return to_scaled32(to_float32(value)); }
Scaled to_scaled32(uvec2 value) { return to_scaled32(to_float32(value)); }
Scaled to_scaled32(ivec2 value) { return to_scaled32(to_float32(value)); }
Scaled to_scaled32(Double value) { return to_scaled32(to_float32(value)); }
#define to_scaled64 to_real
