// Where merge path's tiles start: splits[t] is the number of segments that end before tile t.

#include "merge_tile.cuh"

KERNEL {
    uint32 tile = block_index() * THREADS + threadIdx.x;
    if (tile > ceil_div(rows + segments, SHARE)) return;
    uint32 position = position_of(tile, rows + segments), low = 0, high = segments;
#if HAS_FLAG
    if (*flag != 0) high = 0;  // The offsets decrease: no tile gets a segment.
#endif
    while (low < high) {
        uint32 middle = low + (high - low) / 2;
        if (offset_at(offsets, middle + 1, rows) + middle < position) low = middle + 1;
        else high = middle;
    }
    splits[tile] = low;
}
