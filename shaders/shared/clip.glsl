// Clamps an integer of any type to an index in [0, limit].

#include "arithmetic/basic.glsl"

uint op_clip(uint32 value, uint limit) { return min(value, limit); }
uint op_clip(int32 value, uint limit) { return min(uint(max(value, 0)), limit); }
uint op_clip(uint64 value, uint limit) { return value.y == 0u ? min(value.x, limit) : limit; }
uint op_clip(int64 value, uint limit) { return value.y < 0 ? 0u : op_clip(uint64(value), limit); }
