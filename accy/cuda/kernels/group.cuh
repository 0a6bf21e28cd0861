// Scans across a warp and a block, and the layout of a tile that they assume.
// They take any type with a `combine` and a `shuffle`, and must be called by every thread.

constexpr uint32 ALL_LANES = 0xffffffffu;
[[maybe_unused]] constexpr int WARPS = THREADS / 32;

__device__ inline uint32 lane_index() { return threadIdx.x % 32; }
__device__ inline uint32 warp_index() { return threadIdx.x / 32; }

template <class T>
__device__ inline T shuffle(T value, uint32 from_lane) {
    if constexpr (is_scaled<T>) {
        return {shuffle(value.fraction, from_lane), shuffle(int32(value.exponent), from_lane)};
    } else {
        return __shfl_sync(ALL_LANES, value, from_lane % 32);
    }
}

__device__ inline Acc reduce_lanes(Acc value) {
#pragma unroll
    for (int reach = 1; reach < 32; reach *= 2) {
        value = combine(value, shuffle(value, lane_index() ^ reach));
    }
    return value;
}

// Inclusive, among lanes that are a multiple of STRIDE apart, and right in the first WIDTH lanes.
template <int WIDTH = 32, int STRIDE = 1, class Link>
__device__ inline Link scan_lanes(Link link) {
#pragma unroll
    for (uint32 reach = STRIDE; reach < WIDTH; reach *= 2) {
        Link earlier = shuffle(link, lane_index() - reach);
        if (lane_index() >= reach) link = combine(earlier, link);
    }
    return link;
}

// Where in its tile a thread's vector of round `r` starts. A warp takes a stretch of the tile,
// and in each round its lanes take neighbouring vectors, so loads and stores coalesce.
template <int ROUNDS, int N>
__device__ inline uint32 slot_of(int r) {
    return ((warp_index() * ROUNDS + r) * 32 + lane_index()) * N;
}

// Loads the tile at `origin`. Elements outside [begin, end) are not read, and give the identity.
template <int ROUNDS, int N, class T>
__device__ inline void load_tile(const T* elements, uint32 origin, uint32 begin, uint32 end,
                                 Acc (&values)[ROUNDS][N]) {
    uint32 first = origin + slot_of<ROUNDS, N>(0);
    elements += first;
    // Decided once for all rounds, so that no branch stands between the loads.
    if (is_aligned<N>(elements) && first >= begin && first + (ROUNDS - 1) * 32 * N + N <= end) {
#pragma unroll
        for (int r = 0; r < ROUNDS; r++) {
            Vector<T, N> vector = load_vector<N>(elements + r * 32 * N);
#pragma unroll
            for (int k = 0; k < N; k++) values[r][k] = widen(vector.at[k]);
        }
    } else {
#pragma unroll
        for (int i = 0; i < ROUNDS * N; i++) {
            int step = i / N * 32 * N + i % N;
            bool inside = first + step >= begin && first + step < end;
            values[i / N][i % N] = inside ? widen(elements[step]) : identity();
        }
    }
}

// Links lie in the order of `slot_of`. Replaces each with the total of those before it, and
// returns the block's total. A barrier must come between two calls.
template <int ROUNDS, class Link>
__device__ inline Link scan_rounds(Link (&links)[ROUNDS], Link none) {
    __shared__ Link warp_totals[WARPS];
    Link carry = none;
#pragma unroll
    for (int r = 0; r < ROUNDS; r++) {
        Link inclusive = scan_lanes(links[r]);
        Link before = shuffle(inclusive, lane_index() - 1);
        links[r] = lane_index() > 0 ? combine(carry, before) : carry;
        carry = combine(carry, shuffle(inclusive, 31));
    }
    if (lane_index() == 0) warp_totals[warp_index()] = carry;
    __syncthreads();
    Link warps = scan_lanes<WARPS>(warp_totals[lane_index() % WARPS]);
    Link earlier_warps = shuffle(warps, warp_index() - 1);
    if (warp_index() > 0) {
#pragma unroll
        for (int r = 0; r < ROUNDS; r++) links[r] = combine(earlier_warps, links[r]);
    }
    return shuffle(warps, WARPS - 1);
}
