// Scans in which a block takes a tile.

#include "operators.cuh"
#include "group.cuh"

#if defined(REDUCE_TILES)
using y_Element = Acc;
#elif defined(ADD_BASES)
using x_Element = Acc;
#endif

constexpr uint32 TILE = THREADS * ITEMS;
constexpr int WIDEST = greater(sizeof(x_Element), sizeof(y_Element));
constexpr int N = lesser(16 / WIDEST, ITEMS & -ITEMS);  // Elements in a vector.
constexpr int ROUNDS = ITEMS / N;

using Values = Acc[ROUNDS][N];

// Loads a tile as its own prefixes, and returns its total.
__device__ inline Acc scan_tile(const x_Element* x, uint32 origin, uint32 count, bool exclusive,
                                Values& values) {
    load_tile(x, origin, 0, count, values);
    Acc before[ROUNDS];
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
        before[r] = inclusive;
    }
    Acc total = scan_rounds(before, identity());
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        values[i / N][i % N] = combine(before[i / N], values[i / N][i % N]);
    }
    return total;
}

// Stores each value combined with `base`.
__device__ inline void store_tile(y_Element* y, uint32 origin, uint32 count, Acc base,
                                  const Values& values) {
    uint32 first = origin + slot_of<ROUNDS, N>(0);
    y += first;
    if (is_aligned<N>(y) && first + (ROUNDS - 1) * 32 * N + N <= count) {
#pragma unroll
        for (int r = 0; r < ROUNDS; r++) {
            Vector<y_Element, N> vector;
#pragma unroll
            for (int k = 0; k < N; k++) vector.at[k] = cast<y_Element>(combine(base, values[r][k]));
            store_vector(y + r * 32 * N, vector);
        }
    } else {
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            int step = i / N * 32 * N + i % N;
            Acc prefix = combine(base, values[i / N][i % N]);
            if (first + step < count) y[step] = cast<y_Element>(prefix);
        }
    }
}

#ifdef SCAN_BLOCK
KERNEL {
    Acc base = identity();
    Values values;
#pragma unroll 1
    for (uint32 origin = 0; origin < count; origin += TILE) {
        Acc total = scan_tile(x, origin, count, exclusive, values);
        store_tile(y, origin, count, base, values);
        base = combine(base, total);
        __syncthreads();  // The next tile's scan reuses this one's shared memory.
    }
}
#endif

#ifdef LOOK_BACK
#include "link.cuh"
#include "look_back.cuh"

KERNEL {
    uint32 tile = take_ticket(state), tiles = ceil_div(count, TILE);
    if (tile >= tiles) return;
    Values values;
    Acc total = scan_tile(x, tile * TILE, count, exclusive, values);
    Acc base = total_before<1>(state + 1, tile, tiles, {0, total});
    store_tile(y, tile * TILE, count, base, values);
}
#endif

#ifdef REDUCE_TILES
KERNEL {
    uint32 tile = block_index();
    if (tile >= ceil_div(count, TILE)) return;
    Values values;
    load_tile(x, tile * TILE, 0, count, values);
    Acc own[1] = {identity()};
#pragma unroll
    for (int i = 0; i < ITEMS; i++) own[0] = combine(own[0], values[i / N][i % N]);
    Acc total = scan_rounds(own, identity());
    if (threadIdx.x == 0) totals[tile] = total;
}
#endif

#ifdef SCAN_FROM_BASES
KERNEL {
    uint32 tile = block_index();
    if (tile >= ceil_div(count, TILE)) return;
    Values values;
    scan_tile(x, tile * TILE, count, exclusive, values);
    store_tile(y, tile * TILE, count, bases[tile], values);
}
#endif

#ifdef SCAN_EACH_TILE
KERNEL {
    uint32 tile = block_index();
    if (tile >= ceil_div(count, TILE)) return;
    Values values;
    Acc total = scan_tile(x, tile * TILE, count, exclusive, values);
    store_tile(y, tile * TILE, count, identity(), values);
    if (threadIdx.x == 0) totals[tile] = total;
}
#endif

#ifdef ADD_BASES
KERNEL {
    uint32 tile = block_index();
    if (tile >= ceil_div(count, TILE)) return;
    Values values;
    load_tile(y, tile * TILE, 0, count, values);
    store_tile(y, tile * TILE, count, bases[tile], values);
}
#endif
