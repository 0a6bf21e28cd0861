// A segmented scan down a tile of COLUMNS columns, in shared memory. Loads and stores go across
// the tile, and so coalesce. Between them, each thread scans ITEMS neighbouring rows of one column.
// ITEMS is odd, which keeps the threads in different banks.

#include "shared/segmented.cuh"

constexpr uint32 THREADS_PER_COLUMN = THREADS / COLUMNS, TILE_ROWS = THREADS_PER_COLUMN * ITEMS;
using TileCells = Acc[TILE_ROWS][COLUMNS];

__device__ inline uint32 own_column() { return threadIdx.x % COLUMNS; }

// Where this thread's own rows start in the tile.
__device__ inline uint32 first_own_row() {
    return in_order(threadIdx.x / COLUMNS, THREADS_PER_COLUMN) * ITEMS;
}

// Past `end`, this loads the last row again, so that no branch stands between the loads. Those
// cells reach no result: a scan meets them last, or in reverse, just before a head. A barrier must
// follow.
__device__ inline void load_cells(TileCells& cells, Access& access, uint32 origin, uint32 end,
                                  uint32 column, uint32 width) {
    if (origin >= end || column >= width) return;
    uint32 place = threadIdx.x / COLUMNS;
    Acc loaded[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        uint32 row = origin + place + item * THREADS_PER_COLUMN;
        loaded[item] = access.load(lesser(row, end - 1), column);
    }
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        cells[place + item * THREADS_PER_COLUMN][own_column()] = loaded[item];
    }
}

// Returns the pair of the thread's whole column, and in `before` that of the rows before its own.
// `heads` has a flag for each of its own rows.
__device__ inline Segmented reduce_column(const TileCells& cells, uint32 heads, Segmented& before) {
    __shared__ Segmented warp_aggregates[WARPS][COLUMNS];
    Segmented own = {heads & ((1u << ITEMS) - 1), identity()};
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        uint32 k = in_order(item, ITEMS);
        Acc cell = cells[first_own_row() + k][own_column()];
        own.aggregate = heads >> k & 1 ? cell : combine(own.aggregate, cell);
    }
    own = scan_lanes<32, COLUMNS>(own);
    Segmented earlier_lanes = shuffle(own, lane_index() - COLUMNS);
    if (lane_index() + COLUMNS >= 32) warp_aggregates[warp_index()][own_column()] = own;
    __syncthreads();
    Segmented whole = segmented_identity();
    before = whole;
#pragma unroll
    for (uint32 warp = 0; warp < WARPS; warp++) {
        if (warp == warp_index()) before = whole;
        whole = combine(whole, warp_aggregates[warp][own_column()]);
    }
    if (lane_index() >= COLUMNS) before = combine(before, earlier_lanes);
    return whole;
}

// Replaces each cell of the thread's own rows with its prefix, starting from `prefix`.
__device__ inline void scan_own_rows(TileCells& cells, uint32 heads, Acc prefix, bool exclusive) {
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        uint32 k = in_order(item, ITEMS);
        Acc& cell = cells[first_own_row() + k][own_column()];
        Acc before = heads >> k & 1 ? identity() : prefix;
        prefix = combine(before, cell);
        cell = exclusive ? before : prefix;
    }
    __syncthreads();
}
