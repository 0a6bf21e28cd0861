// A segmented scan down a tile of COLUMNS columns, in shared memory. Loads and stores go across
// the tile, and so coalesce. Between them, a thread takes a strand: ITEMS rows of one column.
// ITEMS is odd, which keeps the strands in different banks.

#include "cell.cuh"
#include "group.cuh"
#include "link.cuh"

constexpr uint32 STRANDS = THREADS / COLUMNS, TILE_ROWS = STRANDS * ITEMS;
using TileCells = Acc[TILE_ROWS][COLUMNS];

__device__ inline uint32 own_column() { return threadIdx.x % COLUMNS; }
__device__ inline uint32 strand_start() { return in_order(threadIdx.x / COLUMNS, STRANDS) * ITEMS; }

// Rows from `end` on are not read. A barrier must follow.
__device__ inline void load_cells(TileCells& cells, Cells source, uint32 origin, uint32 end,
                                  uint32 column) {
    uint32 place = threadIdx.x / COLUMNS;
    if (column >= source.width) end = 0;
    x_Element loaded[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        uint32 row = origin + place + item * STRANDS;
        loaded[item] = source.at(row, column, row < end);
    }
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        cells[place + item * STRANDS][own_column()] = widen(loaded[item]);
    }
}

// Returns the link of the thread's whole column, and in `before` that of its earlier strands.
// `heads` has a bit for each row of the thread's strand.
__device__ inline Link link_strands(const TileCells& cells, uint32 heads, Link& before) {
    __shared__ Link warp_totals[WARPS][COLUMNS];
    Link own = {heads & ((1u << ITEMS) - 1), identity()};
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        uint32 k = in_order(item, ITEMS);
        Acc cell = cells[strand_start() + k][own_column()];
        own.total = heads >> k & 1 ? cell : combine(own.total, cell);
    }
    own = scan_lanes<32, COLUMNS>(own);
    Link earlier_lanes = shuffle(own, lane_index() - COLUMNS);
    if (lane_index() + COLUMNS >= 32) warp_totals[warp_index()][own_column()] = own;
    __syncthreads();
    Link whole = no_link();
    before = whole;
#pragma unroll
    for (uint32 warp = 0; warp < WARPS; warp++) {
        if (warp == warp_index()) before = whole;
        whole = combine(whole, warp_totals[warp][own_column()]);
    }
    if (lane_index() >= COLUMNS) before = combine(before, earlier_lanes);
    return whole;
}

// Replaces each cell with its prefix. `total` is what the scan brings to the thread's strand.
__device__ inline void scan_strands(TileCells& cells, uint32 heads, Acc total, bool exclusive) {
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        uint32 k = in_order(item, ITEMS);
        Acc& cell = cells[strand_start() + k][own_column()];
        Acc before = heads >> k & 1 ? identity() : total;
        total = combine(before, cell);
        cell = exclusive ? before : total;
    }
    __syncthreads();
}
