// Scans in which a block takes a tile.

#include "operators.cuh"
#include "group.cuh"

#if defined(REDUCE_TILES)
using y_Element = Acc;
#elif defined(ADD_BASES)
using x_Element = Acc;
#endif

constexpr uint32 TILE = THREADS * ITEMS;
constexpr int WIDEST = sizeof(x_Element) > sizeof(y_Element) ? sizeof(x_Element) : sizeof(y_Element);
constexpr int N = 16 / WIDEST < ITEMS ? 16 / WIDEST : ITEMS;  // Elements in a vector.
constexpr int ROUNDS = ITEMS / N;
static_assert(ROUNDS * N == ITEMS, "a thread takes whole vectors");

using Values = Acc[ROUNDS][N];

// Replaces each value with its inclusive prefix within its vector, and sets `before` to the total
// of the tile's earlier vectors. Returns the tile's total.
__device__ inline Acc scan_tile(Values& values, Acc (&before)[ROUNDS]) {
#pragma unroll
    for (int r = 0; r < ROUNDS; r++) {
#pragma unroll
        for (int k = 1; k < N; k++) values[r][k] = combine(values[r][k - 1], values[r][k]);
        before[r] = values[r][N - 1];
    }
    return scan_rounds(before, identity());
}

// Stores base + before + value. An exclusive scan shifts a vector's results along by one.
__device__ inline void store_tile(y_Element* y, uint32 origin, uint32 count, bool exclusive,
                                  Acc base, const Acc (&before)[ROUNDS], const Values& values) {
#pragma unroll
    for (int r = 0; r < ROUNDS; r++) {
        Acc start = combine(base, before[r]), previous = start;
        Vector<y_Element, N> vector;
#pragma unroll
        for (int k = 0; k < N; k++) {
            Acc inclusive = combine(start, values[r][k]);
            vector.at[k] = static_cast<y_Element>(exclusive ? previous : inclusive);
            previous = inclusive;
        }
        uint32 first = origin + slot_of<ROUNDS, N>(r);
        if (is_aligned<N>(y) && first + N <= count) {
            store_vector(y + first, vector);
        } else {
#pragma unroll
            for (int k = 0; k < N; k++) {
                if (first + k < count) y[first + k] = vector.at[k];
            }
        }
    }
}

#ifdef SCAN_BLOCK
KERNEL {
    Acc base = identity(), before[ROUNDS];
    Values values;
    for (uint32 origin = 0; origin < count; origin += TILE) {
        load_tile(x, origin, 0, count, values);
        Acc total = scan_tile(values, before);
        store_tile(y, origin, count, exclusive, base, before, values);
        base = combine(base, total);
        __syncthreads();  // The next tile's scan reuses this one's shared memory.
    }
}
#endif

#ifdef LOOK_BACK
#include "look_back.cuh"

KERNEL {
    __shared__ uint32 ticket;
    __shared__ Acc base;
    // Blocks start in any order. With a ticket, a block waits only on those that have started.
    if (threadIdx.x == 0) ticket = static_cast<uint32>(atomicAdd(state, 1ull));
    __syncthreads();
    uint32 tile = ticket, tiles = ceil_div(count, TILE);
    if (tile >= tiles) return;

    Acc before[ROUNDS];
    Values values;
    load_tile(x, tile * TILE, 0, count, values);
    Acc total = scan_tile(values, before);
    if (warp_index() == 0) {
        Acc prefix = total_before(state + 1, tile, tiles, total);
        if (lane_index() == 0) base = prefix;
    }
    __syncthreads();
    store_tile(y, tile * TILE, count, exclusive, base, before, values);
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
    Acc before[ROUNDS];
    Values values;
    load_tile(x, tile * TILE, 0, count, values);
    scan_tile(values, before);
    store_tile(y, tile * TILE, count, exclusive, bases[tile], before, values);
}
#endif

#ifdef SCAN_EACH_TILE
KERNEL {
    uint32 tile = block_index();
    if (tile >= ceil_div(count, TILE)) return;
    Acc before[ROUNDS];
    Values values;
    load_tile(x, tile * TILE, 0, count, values);
    Acc total = scan_tile(values, before);
    store_tile(y, tile * TILE, count, exclusive, identity(), before, values);
    if (threadIdx.x == 0) totals[tile] = total;
}
#endif

#ifdef ADD_BASES
KERNEL {
    uint32 tile = block_index();
    if (tile >= ceil_div(count, TILE)) return;
    Acc nothing[ROUNDS];
#pragma unroll
    for (int r = 0; r < ROUNDS; r++) nothing[r] = identity();
    Values values;
    load_tile(y, tile * TILE, 0, count, values);
    store_tile(y, tile * TILE, count, false, bases[tile], nothing, values);
}
#endif
