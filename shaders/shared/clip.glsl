// Any integer as an index, from 0 up to and including `limit`.

#include "arithmetic/basic.glsl"

uint op_clip(uint32 value, uint limit) { return min(value, limit); }
uint op_clip(int32 value, uint limit) { return min(uint(max(value, 0)), limit); }
uint op_clip(uint64 value, uint limit) { return value.y == 0u ? min(value.x, limit) : limit; }
uint op_clip(int64 value, uint limit) { return value.y < 0 ? 0u : op_clip(uint64(value), limit); }
