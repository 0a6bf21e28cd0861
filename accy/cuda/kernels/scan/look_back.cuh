// Decoupled look-back (Merrill and Garland 2016) over a fixed tree.
//
// Level 0 has a node for each tile's aggregate. A node of the next level combines 2^FAN nodes,
// and the last tile under it publishes it. A tile's prefix is then, at each level, the earlier
// siblings of its ancestor. Which values are added, and in what order, does not depend on timing,
// so every run gives the same bits. Rounding errors and waits both grow with the tree's depth,
// and not with the number of tiles. A node holds a pair for each of a tile's columns.

#include "scan/part.cuh"
#include "shared/segmented.cuh"
#include "shared/ticket.cuh"

// Each 32 bits of an aggregate share a 64-bit slot with their own ready flag. The slot starts
// zeroed and is written once. A volatile access of 64 bits is a relaxed atomic one in PTX's memory
// model, and a flag guards no data outside its slot, so no acquire or release is needed.
constexpr int SLOTS = sizeof(Acc) / 4;
constexpr uint64 READY = 1ull << 32, HAS_HEAD = 1ull << 33;

__device__ inline void publish(volatile uint64* nodes, uint32 at, Segmented pair) {
    uint32 words[SLOTS];
    memcpy(words, &pair.aggregate, sizeof pair.aggregate);
#pragma unroll
    for (int i = 0; i < SLOTS; i++) {
        nodes[at * SLOTS + i] = READY | (pair.has_head ? HAS_HEAD : 0) | words[i];
    }
}

// Sleeps, so that polls do not crowd the cache that the aggregates must pass through. A small grid
// makes few polls, and its time is mostly latency, so it hardly sleeps. CUB has the same threshold.
__device__ inline void back_off(uint32 nanoseconds) {
    __nanosleep(gridDim.x < 500 ? 0 : nanoseconds);
}

// Waits for `count` nodes, at most MOST, that lie STRIDE apart from `first`. The rest of `pairs`
// get the identity.
template <int STRIDE, int MOST>
__device__ inline void await(const volatile uint64* nodes, uint32 first, int count,
                             Segmented (&pairs)[MOST]) {
    for (;; back_off(LATER_DELAY)) {
        uint64 slots[MOST * SLOTS], ready = READY;
#pragma unroll
        for (int i = 0; i < MOST * SLOTS; i++) {
            uint32 at = (first + i / SLOTS * STRIDE) * SLOTS + i % SLOTS;
            slots[i] = i / SLOTS < count ? nodes[at] : READY;
            ready &= slots[i];
        }
        if (!ready) continue;
#pragma unroll
        for (int k = 0; k < MOST; k++) {
            uint32 words[SLOTS];
#pragma unroll
            for (int i = 0; i < SLOTS; i++) words[i] = static_cast<uint32>(slots[k * SLOTS + i]);
            pairs[k].has_head = (slots[k * SLOTS] & HAS_HEAD) != 0;
            memcpy(&pairs[k].aggregate, words, sizeof(Acc));
            if (k >= count) pairs[k] = segmented_identity();
        }
        return;
    }
}

// The whole warp calls this, with EACH siblings in each lane. Its last WIDTH lanes get their total.
template <int WIDTH, int EACH>
__device__ inline Segmented total_of(const Segmented (&siblings)[EACH]) {
    Segmented total = segmented_identity();
#if MONOTONE
    // The nodes are combined one after another, so that each starts from exactly the value in which
    // the one before it ends. Unrolling fully would hold many shuffled nodes at once, and float64
    // would spill registers.
#pragma unroll 4
    for (uint32 lane = 0; lane < 32; lane += WIDTH) {
#pragma unroll
        for (int k = 0; k < EACH; k++) {
            total = combine(total, shuffle(siblings[k], lane + lane_index() % WIDTH));
        }
    }
    return total;
#else
#pragma unroll
    for (int k = 0; k < EACH; k++) total = combine(total, siblings[k]);
    return scan_lanes<32, WIDTH>(total);
#endif
}

// The whole block calls this, and a thread's column is its index modulo WIDTH. It publishes the
// tile's aggregate, and returns the prefixes before and after the tile as a Part. Each warp takes a
// level of the tree, so that the waits overlap, and no wait holds up a node of a lower level.
template <int WIDTH>
__device__ inline Part look_back(volatile uint64* nodes, uint32 tile, uint32 tiles, Segmented own) {
    // The tree has enough levels for 2^28 tiles, and no plan has more.
    constexpr uint32 SIBLINGS = 1 << FAN, LEVELS = ceil_div(28, FAN);
    constexpr int EACH = SIBLINGS * WIDTH / 32;  // The siblings that a lane reads.
    static_assert(EACH >= 1, "every lane reads a sibling");
    __shared__ Segmented earlier_siblings[LEVELS][WIDTH];

    uint32 column = threadIdx.x % WIDTH, levels = 0;
    while (levels < LEVELS && tile >> FAN * levels != 0) levels++;
    if (threadIdx.x < WIDTH) publish(nodes, tile * WIDTH + column, own);
    // The tiles just before this one publish at about the same time, and that takes a while.
    if (warp_index() < levels) back_off(FIRST_DELAY);
#pragma unroll 1
    for (uint32 height = warp_index(); height < levels; height += WARPS) {
        uint32 level = 0;  // The index of this level's first node.
#pragma unroll 1
        for (uint32 below = 0; below < height; below++) level += tiles >> FAN * below;
        uint32 ancestor = tile >> FAN * height, place = ancestor % SIBLINGS;
        uint32 first = lane_index() / WIDTH * EACH, node = level + ancestor - place + first;
        int count = int(place) - int(first);
        Segmented siblings[EACH];
        await<WIDTH>(nodes, node * WIDTH + column, count, siblings);
        const Segmented earlier = total_of<WIDTH>(siblings);
        if (lane_index() + WIDTH >= 32) {
            earlier_siblings[height][column] = earlier;
            bool last_under_parent = ((tile + 1) & ((SIBLINGS << FAN * height) - 1)) == 0;
            if (last_under_parent) {
                Segmented last[1] = {own};
                if (height > 0) await<1>(nodes, (level + ancestor) * WIDTH + column, 1, last);
                uint32 parent = level + (tiles >> FAN * height) + ancestor / SIBLINGS;
                publish(nodes, parent * WIDTH + column, combine(earlier, last[0]));
            }
        }
    }
    __syncthreads();
    Segmented start = segmented_identity(), end = own;
#pragma unroll 1
    for (uint32 height = 0; height < levels; height++) {
        start = combine(earlier_siblings[height][column], start);
        end = combine(earlier_siblings[height][column], end);
    }
    return {start.aggregate, own.aggregate, end.aggregate};
}
