// Decoupled look-back (Merrill and Garland 2016) over a fixed tree.
//
// Level 0 has a node for each tile's total. A node of the next level is the total of 32 nodes,
// and the last tile under it publishes it. A tile's prefix is then, at each level, the earlier
// siblings of its ancestor. Which values are added, and in what order, does not depend on timing,
// so every run gives the same bits. Rounding errors and waits both grow with the tree's depth,
// and not with the number of tiles.

constexpr int LEVELS = 5;
static_assert(1ull * THREADS * ITEMS << 5 * LEVELS >= 1ull << 32, "too many tiles for the tree");

// Each 32 bits of a node travel beside their own ready flag, in a slot that starts zeroed and is
// written once. A volatile access of 64 bits is a relaxed atomic one in PTX's memory model, and
// nothing else is read on the strength of a flag, so no acquire or release is needed.
constexpr int SLOTS = sizeof(Acc) / 4;
constexpr uint64 READY = 1ull << 32;

__device__ inline void publish(volatile uint64* nodes, uint32 node, Acc total) {
    uint32 words[SLOTS];
    memcpy(words, &total, sizeof total);
#pragma unroll
    for (int i = 0; i < SLOTS; i++) nodes[node * SLOTS + i] = READY | words[i];
}

__device__ inline Acc await(const volatile uint64* nodes, uint32 node) {
    uint32 words[SLOTS];
    for (;; __nanosleep(20)) {
        uint64 ready = READY;
#pragma unroll
        for (int i = 0; i < SLOTS; i++) {
            uint64 slot = nodes[node * SLOTS + i];
            ready &= slot;
            words[i] = static_cast<uint32>(slot);
        }
        if (ready) break;
    }
    Acc total;
    memcpy(&total, words, sizeof total);
    return total;
}

// For the whole block. Publishes the tile's total, and returns the total of all earlier tiles.
// A warp takes a level, so the levels' waits overlap, and none holds up a node below it.
__device__ inline Acc total_before(volatile uint64* nodes, uint32 tile, uint32 tiles, Acc total) {
    __shared__ Acc earlier_siblings[LEVELS];
    if (threadIdx.x == 0) publish(nodes, tile, total);
#pragma unroll 1
    for (uint32 height = warp_index(); height < LEVELS; height += WARPS) {
        uint32 level = 0;  // Its first node.
#pragma unroll 1
        for (uint32 below = 0; below < height; below++) level += tiles >> 5 * below;
        uint32 ancestor = tile >> 5 * height;
        Acc sibling = identity();
        if (lane_index() < ancestor % 32) {
            sibling = await(nodes, level + ancestor / 32 * 32 + lane_index());
        }
        Acc earlier = reduce_lanes(sibling);
        if (lane_index() == 0) {
            earlier_siblings[height] = earlier;
            bool last_under_parent = ((tile + 1) & ((32u << 5 * height) - 1)) == 0;
            if (last_under_parent) {
                Acc own = height == 0 ? total : await(nodes, level + ancestor);
                uint32 parent = level + (tiles >> 5 * height) + ancestor / 32;
                publish(nodes, parent, combine(earlier, own));
            }
        }
    }
    __syncthreads();
    Acc prefix = earlier_siblings[0];
#pragma unroll
    for (int height = 1; height < LEVELS; height++) {
        prefix = combine(earlier_siblings[height], prefix);
    }
    return prefix;
}
