// Decoupled look-back (Merrill and Garland 2016) over a fixed tree.
//
// Level 0 has a node for each tile's total. A node of the next level is the total of 2^FAN nodes,
// and the last tile under it publishes it. A tile's prefix is then, at each level, the earlier
// siblings of its ancestor. Which values are added, and in what order, does not depend on timing,
// so every run gives the same bits. Rounding errors and waits both grow with the tree's depth,
// and not with the number of tiles. A node holds a link for each of a tile's columns.

// Blocks start in any order. With a ticket, a block waits only on those that have started.
__device__ inline uint32 take_ticket(uint64* counter) {
    __shared__ uint32 ticket;
    if (threadIdx.x == 0) ticket = static_cast<uint32>(atomicAdd(counter, 1ull));
    __syncthreads();
    return ticket;
}

// Each 32 bits of a link travel beside their own ready flag, in a slot that starts zeroed and is
// written once. A volatile access of 64 bits is a relaxed atomic one in PTX's memory model, and
// nothing else is read on the strength of a flag, so no acquire or release is needed.
constexpr int SLOTS = sizeof(Acc) / 4;
constexpr uint64 READY = 1ull << 32, RESTARTS = 1ull << 33;

__device__ inline void publish(volatile uint64* links, uint32 at, Link link) {
    uint32 words[SLOTS];
    memcpy(words, &link.total, sizeof link.total);
#pragma unroll
    for (int i = 0; i < SLOTS; i++) {
        links[at * SLOTS + i] = READY | (link.restarts ? RESTARTS : 0) | words[i];
    }
}

// The total of the first `count`, at most MOST, of the links that lie STRIDE apart from `first`.
template <int MOST, int STRIDE>
__device__ inline Link await(const volatile uint64* links, uint32 first, int count) {
    for (;; __nanosleep(20)) {
        uint64 slots[MOST * SLOTS], ready = READY;
#pragma unroll
        for (int i = 0; i < MOST * SLOTS; i++) {
            uint32 at = (first + i / SLOTS * STRIDE) * SLOTS + i % SLOTS;
            slots[i] = i / SLOTS < count ? links[at] : READY;
            ready &= slots[i];
        }
        if (!ready) continue;
        Link total = no_link();
#pragma unroll
        for (int k = 0; k < MOST; k++) {
            uint32 words[SLOTS];
#pragma unroll
            for (int i = 0; i < SLOTS; i++) words[i] = static_cast<uint32>(slots[k * SLOTS + i]);
            Link link;
            link.restarts = (slots[k * SLOTS] & RESTARTS) != 0;
            memcpy(&link.total, words, sizeof link.total);
            if (k < count) total = combine(total, link);
        }
        return total;
    }
}

// For the whole block, in which a thread's column is its index modulo WIDTH. Publishes the tile's
// link, and returns what the earlier tiles bring to it. A warp takes a level, so the levels' waits
// overlap, and none holds up a node below it.
template <int WIDTH>
__device__ inline Acc total_before(volatile uint64* links, uint32 tile, uint32 tiles, Link own) {
    constexpr uint32 SIBLINGS = 1 << FAN, LEVELS = ceil_div(28, FAN);
    constexpr int EACH = SIBLINGS * WIDTH / 32;  // The siblings that a lane reads.
    static_assert(EACH >= 1 && THREADS * ITEMS / WIDTH >= 16, "too many tiles for the tree");
    __shared__ Link earlier_siblings[LEVELS][WIDTH];

    uint32 column = threadIdx.x % WIDTH, levels = 0;
    while (levels < LEVELS && tile >> FAN * levels != 0) levels++;
    if (threadIdx.x < WIDTH) publish(links, tile * WIDTH + column, own);
#pragma unroll 1
    for (uint32 height = warp_index(); height < levels; height += WARPS) {
        uint32 level = 0;  // Its first node.
#pragma unroll 1
        for (uint32 below = 0; below < height; below++) level += tiles >> FAN * below;
        uint32 ancestor = tile >> FAN * height, place = ancestor % SIBLINGS;
        uint32 first = lane_index() / WIDTH * EACH, node = level + ancestor - place + first;
        Link part = await<EACH, WIDTH>(links, node * WIDTH + column, int(place) - int(first));
        Link earlier = scan_lanes<32, WIDTH>(part);
        if (lane_index() + WIDTH >= 32) {
            earlier_siblings[height][column] = earlier;
            bool last_under_parent = ((tile + 1) & ((SIBLINGS << FAN * height) - 1)) == 0;
            if (last_under_parent) {
                Link last = own;
                if (height > 0) last = await<1, 1>(links, (level + ancestor) * WIDTH + column, 1);
                uint32 parent = level + (tiles >> FAN * height) + ancestor / SIBLINGS;
                publish(links, parent * WIDTH + column, combine(earlier, last));
            }
        }
    }
    __syncthreads();
    Link prefix = no_link();
#pragma unroll 1
    for (uint32 height = 0; height < levels; height++) {
        prefix = combine(earlier_siblings[height][column], prefix);
    }
    return prefix.total;
}
