// A segment reduction down the columns of [rows, width], whose cost does not depend on the
// segments' lengths. A segmented scan of the tails comes between the two stages here.

#include "operators.cuh"

#ifdef REDUCE_TILES
#include "merge_tile.cuh"
#define REVERSE 0
#include "tile.cuh"

KERNEL {
    __shared__ TileCells cells;
    constexpr uint32 WORDS = TILE_ROWS / 32 + 2;
    __shared__ uint32 first_rows[WORDS];  // A bit for each row that follows a segment's end.
    static_assert(WORDS <= THREADS, "a thread clears one word");

    uint32 across = ceil_div(width, COLUMNS), index = block_index() / across;
    if (index >= ceil_div(rows + segments, SHARE)) return;
    uint32 column = block_index() % across * COLUMNS + own_column();
    auto [first_segment, end_segment, origin, end_row] =
        read_tile(index, splits, offsets, rows, segments);
    load_cells(cells, {x, width, 0}, origin, end_row, column);

    if (threadIdx.x < WORDS) first_rows[threadIdx.x] = 0;
    __syncthreads();
    for (uint32 s = first_segment + threadIdx.x; s < end_segment; s += THREADS) {
        uint32 end = offset_at(offsets, s + 1, rows), place = end - origin;
        if (end > origin) atomicOr(first_rows + place / 32, 1u << place % 32);
    }
    __syncthreads();
    uint32 word = strand_start() / 32, bit = strand_start() % 32;
    uint32 own_heads = (uint64(first_rows[word + 1]) << 32 | first_rows[word]) >> bit;
    Link before;
    link_strands(cells, own_heads, before);
    scan_strands(cells, own_heads, before.total, false);

    if (column >= width) return;
    if (threadIdx.x == 0 && column == 0) restarts[index] = end_segment > first_segment;
#pragma unroll 4
    for (uint32 s = first_segment + threadIdx.x / COLUMNS; s <= end_segment; s += STRANDS) {
        uint32 begin = greater(offset_at(offsets, s, rows), origin);
        uint32 end = s < end_segment ? offset_at(offsets, s + 1, rows) : end_row;
        Acc total = end > begin ? cells[end - 1 - origin][own_column()] : identity();
        if (s == end_segment) tails[index * width + column] = total;
        else if (s == first_segment) heads[index * width + column] = total;
        else y[s * width + column] = cast<y_Element>(total);
    }
}
#endif

#ifdef JOIN_TILES
// A thread for each column of each tile.
KERNEL {
    uint32 at = block_index() * THREADS + threadIdx.x, tile = at / width;
    if (tile >= tiles || splits[tile + 1] == splits[tile]) return;
    Acc total = heads[at];
    if (tile > 0) total = combine(carries[at - width], total);
    y[splits[tile] * width + at % width] = cast<y_Element>(total);
}
#endif
