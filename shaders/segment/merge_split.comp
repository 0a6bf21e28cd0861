// Where merge path's tiles start: splits[t] is the number of segments that end before tile t.

#include "segment/merge_tile.glsl"

void main() {
    uint tile = GROUP * THREADS + THREAD;
    if (tile > tile_count()) return;
    uint position = position_of(tile), low = 0u, high = segments;
#if HAS_FLAG
    if (flag[0] != 0u) high = 0u;  // The offsets decrease: no tile gets a segment.
#endif
    while (low < high) {
        uint middle = low + (high - low) / 2u;
        if (offset_at(middle + 1u) + middle < position) low = middle + 1u;
        else high = middle;
    }
    splits[tile] = low;
}
