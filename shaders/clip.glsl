// Reads offsets of any integer dtype. No kernel reaches a row except through `offset_at`.

// Clips to [0, rows]. If `strict`, a value outside that range gives rows + 1 instead.
uint narrow(uint value, bool strict) { return min(value, rows + uint(strict)); }
uint narrow(uvec2 value, bool strict) { return narrow(value.y == 0u ? value.x : ~0u, strict); }
uint narrow(int value, bool strict) {
    return narrow(value >= 0 ? uint(value) : strict ? ~0u : 0u, strict);
}
uint narrow(ivec2 value, bool strict) {
    return narrow(value.y < 0 && !strict ? uvec2(0u) : uvec2(value), strict);
}

uint offset_at(uint i) { return narrow(offsets_get(i), false); }
