// Merge path's tiles for wide rows, with the accumulators in registers. A team of TEAM lanes lies
// across a band of columns, with a vector for each lane, and walks down its share of the tile's
// rows. The team stores each segment that lies within that share. Only the aggregate of the rows
// after its last segment's end, which it leaves open, passes through shared memory. The tile writes
// `first_parts`, `carries` and `tile_heads` as merge_columns.cu does, for the same later stages.

#include "segment/merge_tile.cuh"

constexpr uint32 N = VECTOR_ITEMS, TEAMS = THREADS / TEAM, NONE = ~0u;
using Cells = Vector<Acc, N>;

__device__ inline Cells no_cells() {
    Cells cells;
#pragma unroll
    for (int k = 0; k < N; k++) cells.at[k] = identity();
    return cells;
}

__device__ inline Cells combine(Cells earlier, const Cells& later) {
#pragma unroll
    for (int k = 0; k < N; k++) earlier.at[k] = combine(earlier.at[k], later.at[k]);
    return earlier;
}

// A Walk holds one lane's columns, and its aggregates of the rows that it has taken so far.
struct Walk {
    Access access;
    uint32 column;
    bool is_inside;  // A lane past the width repeats the last vector, and stores nothing.
    uint32 first_ended = NONE;  // The first segment to end, which may have begun earlier.
    Cells first_part = no_cells(), open = no_cells();

    __device__ void store(uint32 segment, const Cells& totals) {
        if (!is_inside) return;
        const uint32 count = length_of(access, segment);
        if (access.store_patch_is_aligned()) {
            return access.store_patch(segment, column, totals.at, count);
        }
#pragma unroll
        for (int k = 0; k < N; k++) access.store(segment, column + k, totals.at[k], count);
    }

    // Adds a row to `open`. `ended` is the segment whose last row this is, or NONE.
    __device__ void take(const Cells& row, uint32 ended) {
        open = combine(open, row);
        if (ended == NONE) return;
        if (first_ended == NONE) first_ended = ended, first_part = open;
        else store(ended, open);
        open = no_cells();
    }
};

KERNEL {
    __shared__ uint32 ended_by[TILE_ITEMS];  // For each row, the segment whose last row it is.
    __shared__ Cells left_open[THREADS];
    __shared__ uint32 has_ended[TEAMS];

    if (block_index() >= groups) return;
    Access access = ACCESS;
    const uint32 across = ceil_div(width, TEAM * N), index = block_index() / across;
    const Tile tile = read_tile(index, splits, access, rows, segments);
    const uint32 origin = tile.first_row;
    for (uint32 place = threadIdx.x; place < TILE_ITEMS; place += THREADS) ended_by[place] = NONE;
    __syncthreads();
    auto has_rows = [&](uint32 s) {
        return access.offset_at(s + 1) > greater(access.offset_at(s), origin);
    };
    for (uint32 s = tile.first_segment + threadIdx.x; s < tile.end_segment; s += THREADS) {
        if (has_rows(s)) ended_by[access.offset_at(s + 1) - 1 - origin] = s;
    }
    __syncthreads();

    const uint32 team = threadIdx.x / TEAM, share = ceil_div(tile.end_row - origin, TEAMS);
    const uint32 column = (block_index() % across * TEAM + threadIdx.x % TEAM) * N;
    Walk walk{access, lesser(column, width - N), column < width};
    uint32 row = origin + team * share;
    const uint32 end = lesser(row + share, tile.end_row);
#pragma unroll 1
    for (; row < end && access.load_patch_is_aligned(); row += BATCH) {
        Cells batch[BATCH];
#pragma unroll
        for (int b = 0; b < BATCH; b++) {
            access.load_patch(lesser(row + b, end - 1), walk.column, batch[b].at);
        }
#pragma unroll
        for (int b = 0; b < BATCH; b++) {
            if (row + b < end) walk.take(batch[b], ended_by[row + b - origin]);
        }
    }
#pragma unroll 1
    for (; row < end; row++) {
        Cells cells;
#pragma unroll
        for (int k = 0; k < N; k++) cells.at[k] = access.load(row, walk.column + k);
        walk.take(cells, ended_by[row - origin]);
    }
    left_open[threadIdx.x] = walk.open;
    if (threadIdx.x % TEAM == 0) has_ended[team] = walk.first_ended != NONE;
    __syncthreads();

    if (!walk.is_inside) return;
    // Combines what the teams before `later` leave open, back to the last team that ends a segment.
    auto open_before = [&](uint32 later) {
        Cells total = no_cells();
#pragma unroll 1
        while (later-- > 0) {
            total = combine(left_open[later * TEAM + threadIdx.x % TEAM], total);
            if (has_ended[later]) break;
        }
        return total;
    };
    auto leave = [&](Acc* parts, const Cells& totals) {
#pragma unroll
        for (int k = 0; k < N; k++) parts[index * width + column + k] = totals.at[k];
    };
    auto finish = [&](uint32 s, const Cells& totals) {
        if (s == tile.first_segment) leave(first_parts, totals);
        else walk.store(s, totals);
    };
    if (walk.first_ended != NONE) {
        finish(walk.first_ended, combine(open_before(team), walk.first_part));
    }
    if (team == 0) leave(carries, open_before(TEAMS));
    if (team == 0 && column == 0) tile_heads[index] = tile.end_segment > tile.first_segment;
#pragma unroll 1
    for (uint32 s = tile.first_segment + team; s < tile.end_segment; s += TEAMS) {
        if (!has_rows(s)) finish(s, no_cells());
    }
}
