// Scans in which a block takes a tile. A thread moves vectors of VECTOR_ITEMS elements.

#include "scan/part.cuh"
#include "shared/group.cuh"

constexpr uint32 TILE = THREADS * ITEMS;
constexpr int N = VECTOR_ITEMS, ROUNDS = ITEMS / N;

using Values = Acc[ROUNDS][N];

// Loads a tile, replaces each element with its prefix within the tile, and returns the aggregate.
__device__ inline Acc scan_tile(Access& access, uint32 origin, uint32 count, bool exclusive,
                                Values& values) {
    load_tile(access, origin, 0, count, values);
    Acc totals[ROUNDS], starts[ROUNDS], ends[ROUNDS];
#pragma unroll
    for (int r = 0; r < ROUNDS; r++) {
        Acc inclusive = values[r][0];
        if (exclusive) values[r][0] = identity();
#pragma unroll
        for (int k = 1; k < N; k++) {
            Acc previous = inclusive;
            inclusive = combine(inclusive, values[r][k]);
            values[r][k] = exclusive ? previous : inclusive;
        }
        starts[r] = totals[r] = inclusive;
    }
    Acc aggregate = scan_rounds(starts, ends, identity());
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        Acc& value = values[i / N][i % N];
        value = Part{starts[i / N], totals[i / N], ends[i / N]}.prefix_at(value);
    }
    return aggregate;
}

#ifndef REDUCE_TILES
// Stores the whole scan's prefixes, given the prefixes within the tile.
__device__ inline void store_tile(Access& access, uint32 origin, uint32 count, Part tile,
                                  Values& values) {
    // The prefixes are finished in a separate loop. Inside the loops that store, an operator that
    // branches on the tile's start would make the compiler duplicate every store.
#pragma unroll
    for (int i = 0; i < ITEMS; i++) values[i / N][i % N] = tile.prefix_at(values[i / N][i % N]);
    uint32 first = origin + slot_of<ROUNDS, N>(0);
    if (access.store_patch_is_aligned() && first + (ROUNDS - 1) * 32 * N + N <= count) {
#pragma unroll
        for (int r = 0; r < ROUNDS; r++) access.store_patch(first + r * 32 * N, 0, values[r]);
    } else {
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            uint32 at = first + i / N * 32 * N + i % N;
            if (at < count) access.store(at, 0, values[i / N][i % N]);
        }
    }
}
#endif

__device__ inline Part part_from(Acc start, Acc total) {
    return {start, total, combine(start, total)};
}

// `ends` is the inclusive scan of the tiles' aggregates.
__device__ inline Part among_tiles(const Acc* ends, uint32 tile, Acc total) {
    return {tile > 0 ? ends[tile - 1] : identity(), total, ends[tile]};
}

#ifdef SCAN_BLOCK
KERNEL {
    Access access = ACCESS;
    Acc prefix = identity();
    Values values;
#pragma unroll 1
    for (uint32 origin = 0; origin < count; origin += TILE) {
        Acc aggregate = scan_tile(access, origin, count, exclusive, values);
        const Part tile = part_from(prefix, aggregate);
        store_tile(access, origin, count, tile, values);
        prefix = tile.end;
        __syncthreads();  // The next tile's scan reuses this one's shared memory.
    }
}
#endif

#ifdef LOOK_BACK
#include "scan/look_back.cuh"

KERNEL {
    Access access = ACCESS;
    uint32 tile = take_ticket(tile_status);
    if (tile >= groups) return;
    Values values;
    Acc aggregate = scan_tile(access, tile * TILE, count, exclusive, values);
    const Part part = look_back<1>(tile_status + 1, tile, groups, {0, aggregate});
    store_tile(access, tile * TILE, count, part, values);
}
#endif

#ifdef REDUCE_TILES
KERNEL {
    Access access = ACCESS;
    uint32 tile = block_index();
    if (tile >= groups) return;
    Values values;
#if COMMUTATIVE && !MONOTONE
    // A thread's vectors are not neighbours, but the operator commutes, so the thread can combine
    // them first, which is cheaper.
    load_tile(access, tile * TILE, 0, count, values);
    Acc own[1] = {identity()};
#pragma unroll
    for (int i = 0; i < ITEMS; i++) own[0] = combine(own[0], values[i / N][i % N]);
    Acc aggregate = scan_rounds(own, identity());
#else
    Acc aggregate = scan_tile(access, tile * TILE, count, false, values);
#endif
    if (threadIdx.x == 0) aggregates[tile] = aggregate;
}
#endif

#ifdef SCAN_FROM_PREFIXES
KERNEL {
    Access access = ACCESS;
    uint32 tile = block_index();
    if (tile >= groups) return;
    Values values;
    Acc aggregate = scan_tile(access, tile * TILE, count, exclusive, values);
    store_tile(access, tile * TILE, count, among_tiles(prefixes, tile, aggregate), values);
}
#endif

#ifdef SCAN_EACH_TILE
KERNEL {
    Access access = ACCESS;
    uint32 tile = block_index();
    if (tile >= groups) return;
    Values values;
    Acc aggregate = scan_tile(access, tile * TILE, count, exclusive, values);
    store_tile(access, tile * TILE, count, part_from(identity(), aggregate), values);
    if (threadIdx.x == 0) aggregates[tile] = aggregate;
}
#endif

#ifdef ADD_PREFIXES
KERNEL {
    Access access = ACCESS;
    uint32 tile = block_index();
    if (tile >= groups) return;
    Values values;
    load_tile(access, tile * TILE, 0, count, values);
    store_tile(access, tile * TILE, count, among_tiles(prefixes, tile, aggregates[tile]), values);
}
#endif
