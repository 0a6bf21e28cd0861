// One pass of a stable radix sort, in which a block takes a tile. `counts` and `prefixes` have
// an entry for each digit in each tile, by digit first.

#include "shared/group.cuh"

using Key = x_Element;
constexpr uint32 TILE = THREADS * ITEMS;
static_assert(THREADS >= BINS, "a thread looks after each digit");

// A float becomes the signed integer of the same order: zeros are equal, and NaNs are greatest.
__device__ inline Key as_integer(Key key) {
#ifdef FRACTION_BITS
    constexpr Key GREATEST = Key(~0ull) >> 1, INFINITE = GREATEST >> FRACTION_BITS << FRACTION_BITS;
    Key magnitude = key & GREATEST;
    return magnitude > INFINITE ? GREATEST : key > GREATEST ? Key(0 - magnitude) : magnitude;
#elif defined(BOOL_KEYS)
    return key != 0;  // Any byte but zero is true.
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

// In this form, one register serves for all of a thread's items.
__device__ inline bool is_filled(int item, uint32 filled) {
    return 32 * item < int32(filled - slot_of_item(0));
}

// The gaps of a partial tile have the last digit, and so are sorted to its end.
__device__ inline uint32 last_if_gap(uint32 digit, int item, uint32 filled) {
    return is_filled(item, filled) ? digit : BINS - 1;
}

template <class T>
__device__ inline void load_items(const T* tile, uint32 filled, T (&items)[ITEMS]) {
    const T* own = tile + slot_of_item(0);
#pragma unroll
    for (int i = 0; i < ITEMS; i++) items[i] = is_filled(i, filled) ? own[32 * i] : T(0);
}

#ifdef COUNT_DIGITS
KERNEL {
    __shared__ uint32 histogram[BINS];
    uint32 tile = block_index(), tiles = ceil_div(count, TILE);
    if (tile >= tiles || SKIPPED) return;
    uint32 filled = lesser(TILE, count - tile * TILE);
    Key keys[ITEMS];
    load_items(x + tile * TILE, filled, keys);
    uint32 gaps = threadIdx.x == BINS - 1 ? TILE - filled : 0;
    if (threadIdx.x < BINS) histogram[threadIdx.x] = 0 - gaps;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        atomicAdd(&histogram[last_if_gap(DIGIT_OF(keys[i]), i, filled)], 1u);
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
    for (int bit = 0; 1 << bit < BINS; bit++) {
        int32 own = int32(digit << (31 - bit)) >> 31;  // Cheaper than a test and a select.
        peers &= ~(__ballot_sync(ALL_LANES, own) ^ own);
    }
    return peers;
}

// How many keys with this digit the warp has met, in earlier calls and in earlier lanes.
__device__ inline uint32 rank_in_warp(uint32 digit, uint32 (&met)[BINS]) {
    uint32 peers = lanes_with(digit);
    uint32 rank = met[digit] + __popc(peers & ((1u << lane_index()) - 1));
    __syncwarp();
    if (peers >> lane_index() == 1) met[digit] = rank + 1;  // The last of the peers.
    __syncwarp();
    return rank;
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
struct SortedTile {
    union {
        Key keys[TILE];
        uint32 indices[TILE];
    };
    uint8 digits[TILE];
    uint32 distances[BINS];  // From a slot to its place in y.

    template <class T, class Y>
    __device__ void store(const T (&values)[TILE], uint32 filled, Y* y) const {
#pragma unroll 4
        for (int slot = threadIdx.x; slot < int(filled); slot += THREADS) {
            y[distances[digits[slot]] + slot] = values[slot];
        }
    }
};

KERNEL {
    __shared__ uint32 by_warp[THREADS / 32][BINS];
    __shared__ SortedTile sorted;

    uint32 tile = block_index(), tiles = ceil_div(count, TILE);
    if (tile >= tiles || SKIPPED) return;
    uint32 origin = tile * TILE, filled = lesser(TILE, count - origin);
    Key keys[ITEMS];
    load_items(x + origin, filled, keys);
    uint32 prefix = threadIdx.x < BINS ? prefixes[threadIdx.x * tiles + tile] : 0;
#pragma unroll
    for (int bin = 0; bin < BINS; bin += 32) by_warp[warp_index()][bin + lane_index()] = 0;
    __syncwarp();

    uint32 slots[ITEMS];  // At first a digit and its rank in the warp, which saves registers.
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        uint32 digit = last_if_gap(DIGIT_OF(keys[i]), i, filled);
        slots[i] = rank_in_warp(digit, by_warp[warp_index()]) * BINS + digit;
    }
    __syncthreads();
    uint32 start = counts_to_starts(by_warp);
    if (threadIdx.x < BINS) sorted.distances[threadIdx.x] = prefix - start;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        uint32 digit = slots[i] % BINS;
        slots[i] = by_warp[warp_index()][digit] + slots[i] / BINS;
        sorted.digits[slots[i]] = uint8(digit);
#ifdef HAS_y
        sorted.keys[slots[i]] = keys[i];
#endif
    }
    __syncthreads();
#ifdef HAS_x_indices
    uint32 indices[ITEMS];
    load_items(x_indices + origin, filled, indices);  // They arrive while the keys are stored.
#endif
#ifdef HAS_y
    sorted.store(sorted.keys, filled, y);
#endif

#if defined(HAS_y_indices) || defined(HAS_order)
#ifdef HAS_y
    __syncthreads();
#endif
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
#ifdef HAS_x_indices
        sorted.indices[slots[i]] = indices[i];
#else
        sorted.indices[slots[i]] = origin + slot_of_item(i);
#endif
    }
    __syncthreads();
#ifdef HAS_order
    sorted.store(sorted.indices, filled, order);
#else
    sorted.store(sorted.indices, filled, y_indices);
#endif
#endif
}
#endif
