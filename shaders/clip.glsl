// Reads offsets of any integer dtype. No kernel reaches a row except through `clip`.

uint clip(uint value) { return min(value, rows); }
uint clip(int value) { return clip(uint(max(value, 0))); }
uint clip(uvec2 value) { return value.y == 0u ? clip(value.x) : rows; }
uint clip(ivec2 value) { return value.y < 0 ? 0u : clip(uvec2(value)); }

#ifdef offsets_get
uint offset_at(uint i) { return clip(offsets_get(i)); }
#endif
