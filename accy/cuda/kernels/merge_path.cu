// A segment reduction of a flat array, whose cost does not depend on the segments' lengths.

#include "operators.cuh"
#include "group.cuh"
#include "link.cuh"
#include "merge_tile.cuh"

#ifdef REDUCE_TILES
constexpr uint32 TILE = THREADS * ITEMS;
constexpr int ROUNDS = ITEMS / 4;

KERNEL {
    // A byte for each row, set if it is the last of a segment.
    __shared__ uint32 last_rows[TILE / 4];
    // At such a row, the total of the segment's rows in this tile.
    __shared__ Vector<Acc, 4> sums[TILE / 4];

    uint32 tile = block_index();
    if (tile >= ceil_div(rows + segments, SHARE)) return;
    auto [first_segment, end_segment, first_row, end_row] =
        read_tile(tile, splits, offsets, rows, segments);
    uint32 origin = first_row & ~3u;

    Acc values[ROUNDS][4];
    load_tile(x, origin, first_row, end_row, values);

#pragma unroll
    for (int r = 0; r < ROUNDS; r++) last_rows[r * THREADS + threadIdx.x] = 0;
    __syncthreads();
#pragma unroll 4
    for (uint32 s = first_segment + threadIdx.x; s < end_segment; s += THREADS) {
        uint32 begin = greater(offset_at(offsets, s, rows), first_row);
        uint32 end = offset_at(offsets, s + 1, rows);
        if (end > begin) reinterpret_cast<uint8*>(last_rows)[end - 1 - origin] = 1;
    }
    __syncthreads();

    uint32 marks[ROUNDS];
    Link links[ROUNDS];
#pragma unroll
    for (int r = 0; r < ROUNDS; r++) {
        marks[r] = last_rows[slot_of<ROUNDS, 1>(r)];
        Acc total = identity();
#pragma unroll
        for (int k = 0; k < 4; k++) {
            total = marks[r] >> 8 * k & 1 ? identity() : combine(total, values[r][k]);
        }
        links[r] = {marks[r], total};
    }
    Link whole = scan_rounds(links, no_link());
    if (threadIdx.x == 0) tails[tile] = whole.total;
#pragma unroll
    for (int r = 0; r < ROUNDS; r++) {
        Vector<Acc, 4> running;
        Acc total = links[r].total;
#pragma unroll
        for (int k = 0; k < 4; k++) {
            running.at[k] = combine(total, values[r][k]);
            total = marks[r] >> 8 * k & 1 ? identity() : running.at[k];
        }
        if (marks[r]) sums[slot_of<ROUNDS, 1>(r)] = running;
    }
    __syncthreads();

#pragma unroll 4
    for (uint32 s = first_segment + threadIdx.x; s < end_segment; s += THREADS) {
        uint32 begin = greater(offset_at(offsets, s, rows), first_row);
        uint32 end = offset_at(offsets, s + 1, rows), last = end - 1 - origin;
        Acc total = end > begin ? sums[last / 4].at[last % 4] : identity();
        if (s == first_segment) heads[tile] = total;
        else y[s] = cast<y_Element>(total);
    }
}
#endif

#ifdef JOIN_TILES
// A thread for each tile.
KERNEL {
    uint32 tiles = ceil_div(rows + segments, SHARE);
    if (block_index() >= ceil_div(tiles, THREADS)) return;
    uint32 first_tile = block_index() * THREADS, tile = first_tile + threadIdx.x;

    // One segment at most ends among this block's tiles and begins before them.
    uint32 open = splits[first_tile];
    Link own[1] = {no_link()};
    if (splits[lesser(first_tile + THREADS, tiles)] > open) {
        uint32 opening_tile = (offset_at(offsets, open, rows) + open) / SHARE;
        own[0].total = fold<THREADS>(tails, opening_tile + threadIdx.x, first_tile);
    }
    Link earlier = scan_rounds(own, no_link());
    __syncthreads();

    bool ends = tile < tiles && splits[tile + 1] > splits[tile];
    Link before[1] = {{ends, tile < tiles ? tails[tile] : identity()}};
    scan_rounds(before, no_link());
    if (ends) {
        Acc total = combine(combine(earlier, before[0]).total, heads[tile]);
        y[splits[tile]] = cast<y_Element>(total);
    }
}
#endif
