// One pass of a stable radix sort, in which a block takes a tile. `counts` and `bases` have an
// entry for each digit in each tile, by digit first.

#include "operators.cuh"
#include "group.cuh"

using Key = x_Element;
constexpr uint32 TILE = THREADS * ITEMS;
static_assert(THREADS >= BINS, "a thread looks after each digit");

// A float becomes the signed integer of the same order: zeros are equal, and NaNs are greatest.
__device__ inline Key as_integer(Key key) {
#ifdef FRACTION_BITS
    constexpr Key GREATEST = Key(~0ull) >> 1, INFINITE = GREATEST >> FRACTION_BITS << FRACTION_BITS;
    Key magnitude = key & GREATEST;
    return magnitude > INFINITE ? GREATEST : key > GREATEST ? Key(0 - magnitude) : magnitude;
#else
    return key;
#endif
}

#define DIGIT_OF(key) ((uint32(as_integer(key) >> shift) ^ flip) & mask)

#ifdef HAS_flag
#define SKIPPED (flag[0] == 0)
#else
#define SKIPPED false
#endif

// A warp takes a stretch of the tile, and its lanes take neighbours, so loads coalesce.
__device__ inline uint32 slot_of_item(int item) {
    return (warp_index() * ITEMS + item) * 32 + lane_index();
}

template <class T>
__device__ inline void load_items(const T* tile, uint32 filled, T (&items)[ITEMS]) {
    const T* own = tile + slot_of_item(0);
#pragma unroll
    for (int i = 0; i < ITEMS; i++) items[i] = slot_of_item(i) < filled ? own[32 * i] : T(0);
}

#ifdef COUNT_DIGITS
KERNEL {
    __shared__ uint32 histogram[BINS];
    uint32 tile = block_index(), tiles = ceil_div(count, TILE);
    if (tile >= tiles || SKIPPED) return;
    uint32 filled = lesser(TILE, count - tile * TILE);
    Key keys[ITEMS];
    load_items(x + tile * TILE, filled, keys);
    if (threadIdx.x < BINS) histogram[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        if (slot_of_item(i) < filled) atomicAdd(&histogram[DIGIT_OF(keys[i])], 1u);
    }
    __syncthreads();
    if (threadIdx.x < BINS) counts[threadIdx.x * tiles + tile] = histogram[threadIdx.x];
}
#endif

#ifdef SCATTER
// The lanes that hold this digit. A ballot for each bit takes the same time on any keys, where
// __match_any_sync slows with the number of distinct values.
__device__ inline uint32 lanes_with(uint32 digit) {
    uint32 peers = ALL_LANES;
#pragma unroll
    for (uint32 bit = 1; bit < BINS; bit *= 2) {
        uint32 votes = __ballot_sync(ALL_LANES, digit & bit);
        peers &= digit & bit ? votes : ~votes;
    }
    return peers;
}

// How many keys with this digit the warp has met, in earlier calls and in earlier lanes.
__device__ inline uint32 rank_in_warp(uint32 digit, uint32 (&met)[BINS]) {
    uint32 peers = lanes_with(digit), leader = 31 - __clz(peers), before = 0;
    if (lane_index() == leader) before = atomicAdd(&met[digit], uint32(__popc(peers)));
    return __shfl_sync(ALL_LANES, before, leader) + __popc(peers & ((1u << lane_index()) - 1));
}

// Turns each warp's count of each digit into where those keys start in the sorted tile. Returns
// where digit `threadIdx.x` starts.
__device__ inline uint32 counts_to_starts(uint32 (&by_warp)[THREADS / 32][BINS]) {
    uint32 start[1] = {0};
    if (threadIdx.x < BINS) {
#pragma unroll
        for (int warp = 0; warp < THREADS / 32; warp++) start[0] += by_warp[warp][threadIdx.x];
    }
    scan_rounds(start, 0u);
    if (threadIdx.x < BINS) {
        uint32 next = start[0];
#pragma unroll
        for (int warp = 0; warp < THREADS / 32; warp++) {
            uint32 met = by_warp[warp][threadIdx.x];
            by_warp[warp][threadIdx.x] = next;
            next += met;
        }
    }
    return start[0];
}

// The tile is sorted in shared memory first, so that each digit's keys are stored as one run.
KERNEL {
    __shared__ uint32 by_warp[THREADS / 32][BINS];
    __shared__ uint32 distances[BINS];  // From a slot of the sorted tile to its place in y.
    __shared__ union {
        Key keys[TILE];
        uint32 indices[TILE];
    } sorted;

    uint32 tile = block_index(), tiles = ceil_div(count, TILE);
    if (tile >= tiles || SKIPPED) return;
    uint32 origin = tile * TILE, filled = lesser(TILE, count - origin);
    Key keys[ITEMS];
    load_items(x + origin, filled, keys);
    uint32 base = threadIdx.x < BINS ? bases[threadIdx.x * tiles + tile] : 0;
#pragma unroll
    for (int bin = 0; bin < BINS; bin += 32) by_warp[warp_index()][bin + lane_index()] = 0;
    __syncwarp();

    uint32 slots[ITEMS];  // At first a digit and its rank in the warp, which saves registers.
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        uint32 digit = slot_of_item(i) < filled ? DIGIT_OF(keys[i]) : BINS - 1;  // Gaps go last.
        slots[i] = rank_in_warp(digit, by_warp[warp_index()]) * BINS + digit;
    }
    __syncthreads();
    uint32 start = counts_to_starts(by_warp);
    if (threadIdx.x < BINS) distances[threadIdx.x] = base - start;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        slots[i] = by_warp[warp_index()][slots[i] % BINS] + slots[i] / BINS;
        sorted.keys[slots[i]] = keys[i];
    }
#ifdef HAS_x_indices
    uint32 indices[ITEMS];
    load_items(x_indices + origin, filled, indices);  // They arrive while the keys are stored.
#endif
    __syncthreads();

    uint32 places[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        uint32 slot = i * THREADS + threadIdx.x;
        Key key = sorted.keys[slot];
        places[i] = distances[DIGIT_OF(key)] + slot;
#ifdef HAS_y
        if (slot < filled) y[places[i]] = key;
#endif
    }

#if defined(HAS_y_indices) || defined(HAS_order)
    __syncthreads();
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
#ifdef HAS_x_indices
        sorted.indices[slots[i]] = indices[i];
#else
        sorted.indices[slots[i]] = origin + slot_of_item(i);
#endif
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        uint32 slot = i * THREADS + threadIdx.x;
#ifdef HAS_order
        if (slot < filled) order[places[i]] = sorted.indices[slot];
#else
        if (slot < filled) y_indices[places[i]] = sorted.indices[slot];
#endif
    }
#endif
}
#endif
