// Scans across a warp and a block, and the layout of a tile that they assume.
// They take any type with a `combine`, and must be called by every thread.

constexpr uint32 ALL_LANES = 0xffffffffu;
[[maybe_unused]] constexpr int WARPS = THREADS / 32;

__device__ inline uint32 lane_index() { return threadIdx.x % 32; }
__device__ inline uint32 warp_index() { return threadIdx.x / 32; }

__device__ inline Acc shuffle(Acc value, uint32 from_lane) {
    uint32 words[sizeof(Acc) / 4];
    memcpy(words, &value, sizeof value);
    // The compiler does not always unroll a range-based loop, and the words then go to memory.
#pragma unroll
    for (uint32 i = 0; i < sizeof(Acc) / 4; i++) {
        words[i] = __shfl_sync(ALL_LANES, words[i], from_lane % 32);
    }
    memcpy(&value, words, sizeof value);
    return value;
}

// Returns the mask of the lanes whose key equals this lane's. Every key is below KEYS. A ballot for
// each bit takes the same time on any keys, where __match_any_sync slows with the number of
// distinct values.
template <int KEYS>
__device__ inline uint32 lanes_with(uint32 key) {
    uint32 peers = ALL_LANES;
#pragma unroll
    for (int bit = 0; 1 << bit < KEYS; bit++) {
        // This copies the key's bit to all 32 places, which is cheaper than a test and a select.
        int32 own = int32(key << (31 - bit)) >> 31;
        peers &= ~(__ballot_sync(ALL_LANES, own) ^ own);
    }
    return peers;
}

// An inclusive scan among the lanes that are a multiple of STRIDE apart. Each run of WIDTH lanes is
// scanned on its own. It is Sklansky's scan: each step adds the last prefix in the first half of a
// stretch to all of its second half. In that order, rounding never makes a sum of non-negative
// values decrease.
template <int WIDTH = 32, int STRIDE = 1, class Item>
__device__ inline Item scan_lanes(Item item) {
#pragma unroll
    for (uint32 half_width = STRIDE; half_width < WIDTH; half_width *= 2) {
        const uint32 own_half = lane_index() & ~(half_width - 1);
        Item earlier = shuffle(item, own_half - STRIDE + lane_index() % STRIDE);
        if (lane_index() & half_width) item = combine(earlier, item);
    }
    return item;
}

// Where in its tile a thread's vector of round `r` starts. A warp takes a stretch of the tile,
// and in each round its lanes take neighbouring vectors, so loads and stores coalesce.
template <int ROUNDS, int N>
__device__ inline uint32 slot_of(int r) {
    return ((warp_index() * ROUNDS + r) * 32 + lane_index()) * N;
}

// Loads the tile at `origin`. Elements outside [begin, end) are not read, and give the identity.
template <int ROUNDS, int N, class Access>
__device__ inline void load_tile(Access& access, uint32 origin, uint32 begin, uint32 end,
                                 Acc (&values)[ROUNDS][N]) {
    uint32 first = origin + slot_of<ROUNDS, N>(0);
    // Decided once for all rounds, so that no branch stands between the loads.
    if (access.load_patch_is_aligned() && first >= begin &&
        first + (ROUNDS - 1) * 32 * N + N <= end) {
#pragma unroll
        for (int r = 0; r < ROUNDS; r++) access.load_patch(first + r * 32 * N, 0, values[r]);
    } else {
#pragma unroll
        for (int i = 0; i < ROUNDS * N; i++) {
            uint32 at = first + i / N * 32 * N + i % N;
            values[i / N][i % N] = at >= begin && at < end ? access.load(at, 0) : identity();
        }
    }
}

// A block-wide scan of items that lie in the order of `slot_of`. It replaces each with its
// exclusive prefix, puts its inclusive one in `ends`, and returns the block's aggregate. A barrier
// must come between two calls.
template <int ROUNDS, class Item>
__device__ inline Item scan_rounds(Item (&items)[ROUNDS], Item (&ends)[ROUNDS],
                                   Item item_identity) {
    __shared__ Item warp_aggregates[WARPS];
    Item carry = item_identity;
#pragma unroll
    for (int r = 0; r < ROUNDS; r++) {
        Item inclusive = scan_lanes(items[r]);
        Item before = shuffle(inclusive, lane_index() - 1);
        items[r] = lane_index() > 0 ? combine(carry, before) : carry;
        ends[r] = combine(carry, inclusive);
        carry = combine(carry, shuffle(inclusive, 31));
    }
    if (lane_index() == 0) warp_aggregates[warp_index()] = carry;
    __syncthreads();
#if MONOTONE
    // The warps' aggregates are combined one after another, so that each warp starts from exactly
    // the value in which the one before it ends.
    Item earlier_warps = item_identity, whole = item_identity;
#pragma unroll
    for (uint32 warp = 0; warp < WARPS; warp++) {
        if (warp == warp_index()) earlier_warps = whole;
        whole = combine(whole, warp_aggregates[warp]);
    }
#else
    Item warps = scan_lanes<WARPS>(warp_aggregates[lane_index() % WARPS]);
    Item earlier_warps = shuffle(warps, warp_index() - 1), whole = shuffle(warps, WARPS - 1);
#endif
    if (warp_index() > 0) {
#pragma unroll
        for (int r = 0; r < ROUNDS; r++) {
            items[r] = combine(earlier_warps, items[r]);
            ends[r] = combine(earlier_warps, ends[r]);
        }
    }
    return whole;
}

template <int ROUNDS, class Item>
__device__ inline Item scan_rounds(Item (&items)[ROUNDS], Item item_identity) {
    Item unused[ROUNDS];
    return scan_rounds(items, unused, item_identity);
}
