// A segment reduction of a flat array, whose cost does not depend on the segments' lengths.

#include "segment/fold.cuh"
#include "segment/merge_tile.cuh"
#include "shared/segmented.cuh"

#ifdef REDUCE_TILES
constexpr uint32 TILE = THREADS * ITEMS;
constexpr int ROUNDS = ITEMS / 4;

KERNEL {
    // A byte for each row, set if it is the last of a segment.
    __shared__ uint32 last_rows[TILE / 4];
    // At a segment's last row, the aggregate of that segment's rows in this tile.
    __shared__ Vector<Acc, 4> totals[TILE / 4];

    Access access = ACCESS;
    uint32 tile = block_index();
    if (tile >= groups) return;
    auto [first_segment, end_segment, first_row, end_row] =
        read_tile(tile, splits, access, rows, segments);
    uint32 origin = first_row & ~3u;

    Acc values[ROUNDS][4];
    load_tile(access, origin, first_row, end_row, values);

#pragma unroll
    for (int r = 0; r < ROUNDS; r++) last_rows[r * THREADS + threadIdx.x] = 0;
    __syncthreads();
#pragma unroll 4
    for (uint32 s = first_segment + threadIdx.x; s < end_segment; s += THREADS) {
        uint32 begin = greater(access.offset_at(s), first_row), end = access.offset_at(s + 1);
        if (end > begin) reinterpret_cast<uint8*>(last_rows)[end - 1 - origin] = 1;
    }
    __syncthreads();

    uint32 tail_flags[ROUNDS];
    Segmented quads[ROUNDS];
#pragma unroll
    for (int r = 0; r < ROUNDS; r++) {
        tail_flags[r] = last_rows[slot_of<ROUNDS, 1>(r)];
        Acc total = identity();
#pragma unroll
        for (int k = 0; k < 4; k++) {
            total = tail_flags[r] >> 8 * k & 1 ? identity() : combine(total, values[r][k]);
        }
        quads[r] = {tail_flags[r], total};
    }
    Segmented whole = scan_rounds(quads, segmented_identity());
    if (threadIdx.x == 0) carries[tile] = whole.aggregate;
#pragma unroll
    for (int r = 0; r < ROUNDS; r++) {
        Vector<Acc, 4> running;
        Acc total = quads[r].aggregate;
#pragma unroll
        for (int k = 0; k < 4; k++) {
            running.at[k] = combine(total, values[r][k]);
            total = tail_flags[r] >> 8 * k & 1 ? identity() : running.at[k];
        }
        if (tail_flags[r]) totals[slot_of<ROUNDS, 1>(r)] = running;
    }
    __syncthreads();

#pragma unroll 4
    for (uint32 s = first_segment + threadIdx.x; s < end_segment; s += THREADS) {
        uint32 begin = access.offset_at(s), end = access.offset_at(s + 1), last = end - 1 - origin;
        Acc total = end > greater(begin, first_row) ? totals[last / 4].at[last % 4] : identity();
        if (s == first_segment) first_parts[tile] = total;
        else access.store(s, 0, total, end - begin);
    }
}
#endif

#ifdef JOIN_TILES
// A thread for each tile.
KERNEL {
    if (block_index() >= groups) return;
    Access access = ACCESS;
    uint32 tiles = ceil_div(rows + segments, TILE_ITEMS);
    uint32 first_tile = block_index() * THREADS, tile = first_tile + threadIdx.x;

    // One segment at most ends among this block's tiles and begins before them.
    uint32 open = splits[first_tile];
    Segmented own[1] = {segmented_identity()};
    if (splits[lesser(first_tile + THREADS, tiles)] > open) {
        uint32 opening_tile = lesser((access.offset_at(open) + open) / TILE_ITEMS, first_tile);
        auto carry = [=](uint32 earlier_tile) { return carries[earlier_tile]; };
        own[0].aggregate = fold_part<THREADS>(carry, opening_tile, first_tile, threadIdx.x);
    }
    Segmented earlier = scan_rounds(own, segmented_identity());
    __syncthreads();

    bool ends = tile < tiles && splits[tile + 1] > splits[tile];
    Segmented before[1] = {{ends, tile < tiles ? carries[tile] : identity()}};
    scan_rounds(before, segmented_identity());
    if (ends) {
        Acc total = combine(combine(earlier, before[0]).aggregate, first_parts[tile]);
        access.store(splits[tile], 0, total, length_of(access, splits[tile]));
    }
}
#endif
