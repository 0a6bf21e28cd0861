// How each dtype is stored in a buffer. Buffers are arrays of 32-bit words, which every device has.
// The exception is an 8-bit or 16-bit dtype that is accessed by element, on a device with
// NATIVE_narrow_storage.
//
// Every shader starts with this file. Its bindings follow, generated from the kernel's
// declaration, with these accessors for a buffer `b`:
//   by element   b_get(i), b_set(i, value)
//   by quad      b_Quad q = b[i / 4]; b_lane(q, k); b[i / 4] = b_pack(v0, v1, v2, v3); b_get(i)
// Then come the functions that are printed from its expressions, such as `combine` and `load`.
// A buffer is padded to a multiple of 16 elements. The padding holds garbage, and may be written.

#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_memory_scope_semantics : require

#ifdef NATIVE_narrow_storage
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#endif

#include "shared/grid.glsl"
#ifdef FEWEST_LANES
#include "shared/subgroup.glsl"
#endif
#include "arithmetic/types.glsl"

#define UNROLL [[unroll]]

uint ceil_div(uint dividend, uint divisor) { return (dividend + divisor - 1u) / divisor; }

uint unsigned_part(uint word, uint i, int bits) {
    return bitfieldExtract(word, int(i) * bits, bits);
}
int signed_part(uint word, uint i, int bits) {
    return bitfieldExtract(int(word), int(i) * bits, bits);
}

struct ComplexQuad { uvec4 at[4]; };
struct WideQuad { uvec4 first, second; };
uvec2 wide_lane(WideQuad q, uint k) {
    uvec4 pair = k < 2u ? q.first : q.second;
    return k % 2u == 0u ? pair.xy : pair.zw;
}
WideQuad wide_pack(uvec2 a, uvec2 b, uvec2 c, uvec2 d) {
    return WideQuad(uvec4(a, b), uvec4(c, d));
}

WideQuad wide_pack(Double a, Double b, Double c, Double d) {
    return wide_pack(a.bits, b.bits, c.bits, d.bits);
}

uint pack_halves(uint low, uint high) { return bitfieldInsert(low, high, 16, 16); }
uint pack_bytes(uint a, uint b, uint c, uint d) {
    return pack_halves(bitfieldInsert(a, b, 8, 8), bitfieldInsert(c, d, 8, 8));
}

#ifdef NATIVE_narrow_storage
#define STORED_1 uint8_t
#define STORED_2 uint16_t
#define GET_uint8(b, i) uint(b[i])
#define GET_uint16(b, i) uint(b[i])
#define SET_uint8(b, i, v) b[i] = uint8_t(uint(v))
#define SET_uint16(b, i, v) b[i] = uint16_t(uint(v))
#else
#define STORED_1 uint
#define STORED_2 uint
#define GET_uint8(b, i) unsigned_part(b[(i) / 4u], (i) % 4u, 8)
#define GET_uint16(b, i) unsigned_part(b[(i) / 2u], (i) % 2u, 16)
#define SET_uint8(b, i, v) SET_PART(b, i, 8u, v)
#define SET_uint16(b, i, v) SET_PART(b, i, 16u, v)
#endif

// Sets a narrow element by two atomics, as another thread may be writing the rest of its word.
#define SET_PART(b, i, bits, v) \
    (atomicAnd(b[(i) / (32u / bits)], ~(((1u << bits) - 1u) << (i) * bits % 32u)), \
     atomicOr(b[(i) / (32u / bits)], (uint(v) & (1u << bits) - 1u) << (i) * bits % 32u))

#define ELEMENT_bool uint
#define GET_bool(b, i) min(GET_uint8(b, i), 1u)
#define SET_bool SET_uint8
#define QUAD_bool uint
#define LANE_bool(q, k) min(unsigned_part(q, k, 8), 1u)
#define PACK_bool pack_bytes

#define ELEMENT_int8 uint
#define GET_int8(b, i) signed_part(GET_uint8(b, i), 0u, 8)
#define SET_int8 SET_uint8
#define QUAD_int8 uint
#define LANE_int8(q, k) signed_part(q, k, 8)
#define PACK_int8 pack_bytes

#define ELEMENT_uint8 uint
#define QUAD_uint8 uint
#define LANE_uint8(q, k) unsigned_part(q, k, 8)
#define PACK_uint8 pack_bytes

#define ELEMENT_int16 uint
#define GET_int16(b, i) signed_part(GET_uint16(b, i), 0u, 16)
#define SET_int16 SET_uint16
#define QUAD_int16 uvec2
#define LANE_int16(q, k) signed_part(q[(k) / 2u], (k) % 2u, 16)
#define PACK_int16 PACK_uint16

#define ELEMENT_uint16 uint
#define QUAD_uint16 uvec2
#define LANE_uint16(q, k) unsigned_part(q[(k) / 2u], (k) % 2u, 16)
#define PACK_uint16(a, b, c, d) uvec2(pack_halves(a, b), pack_halves(c, d))

#define ELEMENT_float16 uint
#define GET_float16(b, i) from_half(GET_uint16(b, i))
#define SET_float16(b, i, v) SET_uint16(b, i, to_half(v))
#define QUAD_float16 uvec2
#define LANE_float16(q, k) from_half(LANE_uint16(q, k))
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

#define ELEMENT_Acc Acc
#define GET_Acc(b, i) b[i]
#define SET_Acc(b, i, v) b[i] = v

#define ELEMENT_complex128 uvec4
#define GET_complex128(b, i) b[i]
#define SET_complex128(b, i, v) b[i] = v
#define QUAD_complex128 ComplexQuad
#define LANE_complex128(q, k) q.at[k]
#define PACK_complex128(a, b, c, d) ComplexQuad(uvec4[4](a, b, c, d))
