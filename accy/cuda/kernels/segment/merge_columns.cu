// A segment reduction down the columns of [rows, width], whose cost does not depend on the
// segments' lengths. Between the two stages here, a segmented scan turns `carries` into `prefixes`.

#include "segment/merge_tile.cuh"

#ifdef REDUCE_TILES
__device__ constexpr uint32 in_order(uint32 k, uint32) { return k; }
#include "shared/column_tile.cuh"

KERNEL {
    __shared__ TileCells cells;
    constexpr uint32 WORDS = TILE_ROWS / 32 + 2;
    __shared__ uint32 head_flags[WORDS];  // A bit for each row that follows a segment's end.
    static_assert(WORDS <= THREADS, "a thread clears one word");

    if (block_index() >= groups) return;
    Access access = ACCESS;
    uint32 across = ceil_div(width, COLUMNS), index = block_index() / across;
    auto [first_segment, end_segment, origin, end_row] =
        read_tile(index, splits, access, rows, segments);
    const ColumnTile tile{cells.at, origin, end_row, block_index() % across * COLUMNS, width};
    load_cells(tile, access, rows);

    if (threadIdx.x < WORDS) head_flags[threadIdx.x] = 0;
    __syncthreads();
    for (uint32 s = first_segment + threadIdx.x; s < end_segment; s += THREADS) {
        uint32 end = access.offset_at(s + 1), place = end - origin;
        if (end > origin) atomicOr(head_flags + place / 32, 1u << place % 32);
    }
    __syncthreads();
    uint32 word = first_own_row() / 32, bit = first_own_row() % 32;
    uint32 own_heads = (uint64(head_flags[word + 1]) << 32 | head_flags[word]) >> bit;
    const auto [before, own_rows, through, whole] = reduce_column(tile, own_heads);
    scan_own_rows(tile, own_heads, own_rows, before.aggregate, through.aggregate, false);

    constexpr uint32 VECTORS = COLUMNS / STORED;  // In a row of the tile.
    uint32 across_tile = threadIdx.x % VECTORS * STORED, column = tile.first_column + across_tile;
    if (column >= width) return;
    if (threadIdx.x == 0 && column == 0) tile_heads[index] = end_segment > first_segment;
    uint32 own = first_segment + threadIdx.x / VECTORS;
#pragma unroll 2
    for (uint32 s = own; s <= end_segment; s += THREADS / VECTORS) {
        uint32 begin = access.offset_at(s);
        uint32 end = s < end_segment ? access.offset_at(s + 1) : end_row;
        bool is_whole = s > first_segment && s < end_segment;
        bool is_vector = is_whole && access.store_patch_is_aligned();
        Acc totals[STORED];
#pragma unroll
        for (int k = 0; k < STORED; k++) {
            bool has_rows = end > greater(begin, origin);
            totals[k] = has_rows ? tile.at(end - 1 - origin, across_tile + k) : identity();
        }
        if (is_vector) {
            access.store_patch(s, column, totals, end - begin);
            continue;
        }
        Acc* left = s == end_segment ? carries : first_parts;
#pragma unroll
        for (int k = 0; k < STORED; k++) {
            if (is_whole) access.store(s, column + k, totals[k], end - begin);
            else left[index * width + column + k] = totals[k];
        }
    }
}
#endif

#ifdef JOIN_TILES
// A thread for each column of each tile.
KERNEL {
    Access access = ACCESS;
    uint32 at = block_index() * THREADS + threadIdx.x, tile = at / width;
    if (tile >= ceil_div(rows + segments, TILE_ITEMS) || splits[tile + 1] == splits[tile]) return;
    Acc total = first_parts[at];
    if (tile > 0) total = combine(prefixes[at - width], total);
    access.store(splits[tile], at % width, total, length_of(access, splits[tile]));
}
#endif
