// How each dtype lives in 32-bit words: Kompute enables no narrower or wider type.
//
// Every shader starts with this file. Its bindings follow, generated from the kernel's
// declaration, with these accessors for a buffer `b`:
//   by element   b_get(i), b_set(i, value)
//   by quad      b_Quad q = b[i / 4]; b_lane(q, k); b[i / 4] = b_pack(v0, v1, v2, v3)
//   either way   b_cast(value), from casts.glsl, makes any value one that can be stored
// A buffer is padded to a multiple of 16 elements. The padding holds rubbish, and may be written.

#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_memory_scope_semantics : require

#include "grid.glsl"

#define UNROLL [[unroll]]

uint ceil_div(uint dividend, uint divisor) { return (dividend + divisor - 1u) / divisor; }

// The built-in conversions may flush subnormals, and may round towards zero.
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

uint unsigned_part(uint word, uint i, int bits) {
    return bitfieldExtract(word, int(i) * bits, bits);
}
int signed_part(uint word, uint i, int bits) {
    return bitfieldExtract(int(word), int(i) * bits, bits);
}

// A 64-bit integer is (low, high): an ivec2 if it is signed, and a uvec2 if not.
struct WideQuad { uvec4 first, second; };
uvec2 wide_lane(WideQuad q, uint k) {
    uvec4 pair = k < 2u ? q.first : q.second;
    return k % 2u == 0u ? pair.xy : pair.zw;
}
WideQuad wide_pack(uvec2 a, uvec2 b, uvec2 c, uvec2 d) {
    return WideQuad(uvec4(a, b), uvec4(c, d));
}

struct Double { uvec2 bits; };
WideQuad wide_pack(Double a, Double b, Double c, Double d) {
    return wide_pack(a.bits, b.bits, c.bits, d.bits);
}

// A part of a product may overflow where no prefix does, so it keeps its exponent apart.
// This is fraction x 2^exponent, where a fraction that is finite and not zero is in [0.5, 1).
struct Scaled { float fraction; int exponent; };
struct ScaledQuad { Scaled at[4]; };
// This is kind x digits x 2^exponent. The kind is 1, 0 or infinity, of either sign, or NaN.
struct Real { uvec2 digits; int exponent; float kind; };
struct RealQuad { Real at[4]; };

uint pack_halves(uint low, uint high) { return bitfieldInsert(low, high, 16, 16); }
uint pack_bytes(uint a, uint b, uint c, uint d) {
    return pack_halves(bitfieldInsert(a, b, 8, 8), bitfieldInsert(c, d, 8, 8));
}

// Another thread may own the rest of the word.
#define SET_PART(b, i, bits, v) \
    (atomicAnd(b[(i) / (32u / bits)], ~(((1u << bits) - 1u) << (i) * bits % 32u)), \
     atomicOr(b[(i) / (32u / bits)], ((v) & (1u << bits) - 1u) << (i) * bits % 32u))

#define ELEMENT_bool uint
#define GET_bool(b, i) LANE_bool(b[(i) / 4u], (i) % 4u)
#define SET_bool SET_uint8
#define QUAD_bool uint
#define LANE_bool(q, k) min(unsigned_part(q, k, 8), 1u)
#define PACK_bool pack_bytes

#define ELEMENT_int8 uint
#define GET_int8(b, i) LANE_int8(b[(i) / 4u], (i) % 4u)
#define SET_int8 SET_uint8
#define QUAD_int8 uint
#define LANE_int8(q, k) signed_part(q, k, 8)
#define PACK_int8 pack_bytes

#define ELEMENT_uint8 uint
#define GET_uint8(b, i) LANE_uint8(b[(i) / 4u], (i) % 4u)
#define SET_uint8(b, i, v) SET_PART(b, i, 8u, v)
#define QUAD_uint8 uint
#define LANE_uint8(q, k) unsigned_part(q, k, 8)
#define PACK_uint8 pack_bytes

#define ELEMENT_int16 uint
#define GET_int16(b, i) signed_part(b[(i) / 2u], (i) % 2u, 16)
#define SET_int16 SET_uint16
#define QUAD_int16 uvec2
#define LANE_int16(q, k) GET_int16(q, k)
#define PACK_int16 PACK_uint16

#define ELEMENT_uint16 uint
#define GET_uint16(b, i) unsigned_part(b[(i) / 2u], (i) % 2u, 16)
#define SET_uint16(b, i, v) SET_PART(b, i, 16u, v)
#define QUAD_uint16 uvec2
#define LANE_uint16(q, k) GET_uint16(q, k)
#define PACK_uint16(a, b, c, d) uvec2(pack_halves(a, b), pack_halves(c, d))

#define ELEMENT_float16 uint
#define GET_float16(b, i) from_half(GET_uint16(b, i))
#define SET_float16(b, i, v) SET_uint16(b, i, to_half(v))
#define QUAD_float16 uvec2
#define LANE_float16(q, k) GET_float16(q, k)
#define PACK_float16(a, b, c, d) PACK_uint16(to_half(a), to_half(b), to_half(c), to_half(d))

#define ELEMENT_int32 int
#define GET_int32(b, i) b[i]
#define SET_int32(b, i, v) b[i] = int(v)
#define QUAD_int32 ivec4
#define LANE_int32(q, k) q[k]
#define PACK_int32 ivec4

#define ELEMENT_uint32 uint
#define GET_uint32(b, i) b[i]
#define SET_uint32(b, i, v) b[i] = v
#define QUAD_uint32 uvec4
#define LANE_uint32(q, k) q[k]
#define PACK_uint32 uvec4

#define ELEMENT_float32 float
#define GET_float32(b, i) b[i]
#define SET_float32(b, i, v) b[i] = v
#define QUAD_float32 vec4
#define LANE_float32(q, k) q[k]
#define PACK_float32 vec4

#define ELEMENT_int64 ivec2
#define GET_int64(b, i) b[i]
#define SET_int64(b, i, v) b[i] = ivec2(v)
#define QUAD_int64 WideQuad
#define LANE_int64(q, k) ivec2(wide_lane(q, k))
#define PACK_int64 wide_pack

#define ELEMENT_uint64 uvec2
#define GET_uint64(b, i) b[i]
#define SET_uint64(b, i, v) b[i] = v
#define QUAD_uint64 WideQuad
#define LANE_uint64(q, k) wide_lane(q, k)
#define PACK_uint64 wide_pack

#define ELEMENT_float64 Double
#define GET_float64(b, i) b[i]
#define SET_float64(b, i, v) b[i] = v
#define QUAD_float64 WideQuad
#define LANE_float64(q, k) Double(wide_lane(q, k))
#define PACK_float64 wide_pack

#define ELEMENT_scaled32 Scaled
#define GET_scaled32(b, i) b[i]
#define SET_scaled32(b, i, v) b[i] = v
#define QUAD_scaled32 ScaledQuad
#define LANE_scaled32(q, k) q.at[k]
#define PACK_scaled32(a, b, c, d) ScaledQuad(Scaled[4](a, b, c, d))

#define ELEMENT_scaled64 Real
#define GET_scaled64(b, i) b[i]
#define SET_scaled64(b, i, v) b[i] = v
#define QUAD_scaled64 RealQuad
#define LANE_scaled64(q, k) q.at[k]
#define PACK_scaled64(a, b, c, d) RealQuad(Real[4](a, b, c, d))

#define ELEMENT_complex128 uvec4
#define GET_complex128(b, i) b[i]
