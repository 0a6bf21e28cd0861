// Reads offsets of any integer dtype. No kernel reaches a row except through `clip`.

// Clips to [0, rows]. If `strict`, a value outside that range gives rows + 1 instead.
uint clip(uint value, bool strict) { return min(value, rows + uint(strict)); }
uint clip(uvec2 value, bool strict) { return clip(value.y == 0u ? value.x : ~0u, strict); }
uint clip(int value, bool strict) {
    return clip(value >= 0 ? uint(value) : strict ? ~0u : 0u, strict);
}
uint clip(ivec2 value, bool strict) {
    return clip(value.y < 0 && !strict ? uvec2(0u) : uvec2(value), strict);
}

#ifdef offsets_lane
uint offset_at(uint i, bool strict) {
    offsets_Quad quad = offsets[i / 4u];
    return clip(offsets_lane(quad, i % 4u), strict);
}

// Four offsets from a multiple of four. Past the last, each is `beyond`.
uvec4 offsets_from(uint first, bool strict, uint beyond) {
    offsets_Quad quad = offsets[min(first, segments) / 4u];
    uvec4 four;
    UNROLL for (uint k = 0u; k < 4u; k++) {
        four[k] = first + k <= segments ? clip(offsets_lane(quad, k), strict) : beyond;
    }
    return four;
}
#else
uint offset_at(uint i, bool strict) { return clip(offsets_get(i), strict); }
#endif

uint offset_at(uint i) { return offset_at(i, false); }
