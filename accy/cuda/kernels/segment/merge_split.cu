// Where merge path's tiles start: splits[t] is the number of segments that end before tile t.

#include "segment/merge_tile.cuh"

KERNEL {
    Access access = ACCESS;
    uint32 tile = block_index() * THREADS + threadIdx.x;
    if (tile > ceil_div(rows + segments, TILE_ITEMS)) return;
    uint32 position = position_of(tile, rows + segments), low = 0, high = segments;
#if HAS_FLAG
    if (*flag != 0) high = 0;  // The offsets decrease: no tile gets a segment.
#endif
    while (low < high) {
        uint32 middle = low + (high - low) / 2;
        if (access.offset_at(middle + 1) + middle < position) low = middle + 1;
        else high = middle;
    }
    splits[tile] = low;
}
