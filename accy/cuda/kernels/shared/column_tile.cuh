// A segmented scan down a tile of COLUMNS columns, in shared memory. Loads and stores go across
// the tile, in vectors of LOADED and STORED cells, and so coalesce. Between them, each thread scans
// ITEMS neighbouring rows of one column. ITEMS is odd, which keeps the threads in different banks.
//
// A FLAT tile holds whole rows, as memory does. Its vectors run on from one row into the next, and
// `load_patch` and `store_patch` take an index into the flattened array.

#include "shared/segmented.cuh"

constexpr uint32 THREADS_PER_COLUMN = THREADS / COLUMNS, TILE_ROWS = THREADS_PER_COLUMN * ITEMS;
constexpr uint32 LONGEST = greater(LOADED, STORED);
// A flat tile may start in the middle of a vector, so it has room for one more.
constexpr uint32 CELLS = TILE_ROWS * COLUMNS + FLAT * LONGEST;

struct alignas(16) TileCells {
    Acc at[CELLS];
};

// The place in shared memory of cell k of the vector at `cell`. A vector of narrow elements widens
// to several 16-byte parts. Those are swizzled, to avoid bank conflicts between neighbouring
// threads.
__device__ inline uint32 swizzled(uint32 cell, uint32 k = 0) {
    constexpr uint32 PART = sizeof(Acc) <= 8 ? 16 / sizeof(Acc) : LONGEST;
    const uint32 first = cell + k / PART * PART;
    return (first ^ first / (8 * PART) % greater(LONGEST / PART, 1) * PART) + k % PART;
}

// The rows [origin, end) of a band of columns, and where they lie among the cells.
struct ColumnTile {
    Acc* cells;
    uint32 origin, end, first_column, width;

    __device__ uint32 pitch() const { return FLAT && COLUMNS > 1 ? width : COLUMNS; }
    __device__ uint32 first_cell() const { return FLAT ? origin * width % LONGEST : 0; }
    __device__ Acc& at(uint32 place, uint32 column) const {
        return cells[swizzled(first_cell() + place * pitch() + column)];
    }
};

__device__ inline uint32 own_column() { return threadIdx.x % COLUMNS; }

// Where this thread's own rows start in the tile.
__device__ inline uint32 first_own_row() {
    return in_order(threadIdx.x / COLUMNS, THREADS_PER_COLUMN) * ITEMS;
}

// Loads the tile into shared memory. Cells past its end get garbage, so that no branch stands
// between the loads. The garbage affects no result: a forward scan meets it last, and a reverse
// scan meets it before a head, or before rows that are not stored. A barrier must follow.
__device__ inline void load_cells(const ColumnTile& tile, Access& access, uint32 rows) {
    constexpr uint32 ROUNDS = ceil_div(CELLS, THREADS * LOADED);
    const auto [cells, origin, end, first_column, width] = tile;
    if (origin >= end) return;
    const uint32 last_vector = (end * width - 1) / LOADED * LOADED;
    if (!access.load_patch_is_aligned() || (FLAT && last_vector + LOADED > rows * width)) {
        const uint32 column = lesser(first_column + own_column(), width - 1);
        if (own_column() >= tile.pitch()) return;
#pragma unroll 8
        for (uint32 place = threadIdx.x / COLUMNS; place < end - origin;
             place += THREADS_PER_COLUMN) {
            tile.at(place, own_column()) = access.load(origin + place, column);
        }
        return;
    }
    Acc loaded[ROUNDS][LOADED];
#pragma unroll
    for (int r = 0; r < ROUNDS; r++) {
        const uint32 cell = (r * THREADS + threadIdx.x) * LOADED;
        if (FLAT) {
            const uint32 at = origin * width - tile.first_cell() + cell;
            access.load_patch(lesser(at, last_vector), 0, loaded[r]);
        } else {
            const uint32 column = lesser(first_column + cell % COLUMNS, width - LOADED);
            access.load_patch(lesser(origin + cell / COLUMNS, end - 1), column, loaded[r]);
        }
    }
#pragma unroll
    for (int r = 0; r < ROUNDS; r++) {
        const uint32 cell = (r * THREADS + threadIdx.x) * LOADED;
        if ((r + 1) * THREADS * LOADED > CELLS && cell >= CELLS) break;
#pragma unroll
        for (int k = 0; k < LOADED; k++) cells[swizzled(cell, k)] = loaded[r][k];
    }
}

// A column's segmented aggregates: of the rows before a thread's own, of its own, of both, and of
// the whole tile.
struct ColumnPairs {
    Segmented before, own, through, whole;
};

// Reduces the thread's column of the tile. `heads` has a bit for each of the thread's own rows.
__device__ inline ColumnPairs reduce_column(const ColumnTile& tile, uint32 heads) {
    __shared__ Segmented warp_aggregates[WARPS][COLUMNS];
    Segmented own = {heads & ((1u << ITEMS) - 1), identity()};
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        uint32 k = in_order(item, ITEMS);
        Acc cell = tile.at(first_own_row() + k, own_column());
        own.aggregate = heads >> k & 1 ? cell : combine(own.aggregate, cell);
    }
    const Segmented in_warp = scan_lanes<32, COLUMNS>(own);
    const Segmented earlier_lanes = shuffle(in_warp, lane_index() - COLUMNS);
    if (lane_index() + COLUMNS >= 32) warp_aggregates[warp_index()][own_column()] = in_warp;
    __syncthreads();
    Segmented whole = segmented_identity(), earlier_warps = whole;
#pragma unroll
    for (uint32 warp = 0; warp < WARPS; warp++) {
        if (warp == warp_index()) earlier_warps = whole;
        whole = combine(whole, warp_aggregates[warp][own_column()]);
    }
    return {lane_index() >= COLUMNS ? combine(earlier_warps, earlier_lanes) : earlier_warps, own,
            combine(earlier_warps, in_warp), whole};
}

// Replaces each cell of the thread's own rows with its prefix, which goes from `start` to `end`.
__device__ inline void scan_own_rows(const ColumnTile& tile, uint32 heads, Segmented own, Acc start,
                                     Acc end, bool exclusive) {
    // `unforeseen` hides the value from the compiler, which would otherwise keep each bit that
    // `reduce_column` tested in a register of its own.
    heads = unforeseen(heads);
    Acc running = start, prefix = start, local = identity();
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        // In a flat tile, cells past the width are the next row's.
        if (own_column() >= tile.pitch()) break;
        uint32 k = in_order(item, ITEMS);
        Acc& cell = tile.at(first_own_row() + k, own_column());
        if (heads >> k & 1) running = prefix = identity();
        const Acc before = prefix;
        running = combine(running, cell), local = combine(local, cell);
        prefix = own.has_head ? running : settle(running, local, own.aggregate, end);
        cell = exclusive ? before : prefix;
    }
    __syncthreads();
}
