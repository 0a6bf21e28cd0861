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

struct Node {
    uint64 slots[SLOTS];
};

__device__ inline void publish(volatile uint64* nodes, uint32 index, Acc total) {
    uint32 words[SLOTS];
    memcpy(words, &total, sizeof total);
#pragma unroll
    for (int i = 0; i < SLOTS; i++) nodes[index * SLOTS + i] = READY | words[i];
}

__device__ inline Node peek(const volatile uint64* nodes, uint32 index) {
    Node node;
#pragma unroll
    for (int i = 0; i < SLOTS; i++) node.slots[i] = nodes[index * SLOTS + i];
    return node;
}

__device__ inline Acc await(const volatile uint64* nodes, uint32 index, Node node) {
    while (!(node.slots[0] & node.slots[SLOTS - 1] & READY)) {
        __nanosleep(20);
        node = peek(nodes, index);
    }
    uint32 words[SLOTS];
#pragma unroll
    for (int i = 0; i < SLOTS; i++) words[i] = static_cast<uint32>(node.slots[i]);
    Acc total;
    memcpy(&total, words, sizeof total);
    return total;
}

// For one whole warp. Publishes the tile's total, and returns the total of all earlier tiles.
__device__ inline Acc total_before(volatile uint64* nodes, uint32 tile, uint32 tiles, Acc total) {
    uint32 lane = lane_index();
    if (lane == 0) publish(nodes, tile, total);

    // Ask for every level at once. All but the lowest are usually there already.
    Node seen[LEVELS] = {};
    uint32 level_start = 0;
#pragma unroll
    for (int level = 0; level < LEVELS; level++) {
        uint32 ancestor = tile >> 5 * level;
        if (lane < ancestor % 32) seen[level] = peek(nodes, level_start + (ancestor & ~31u) + lane);
        level_start += tiles >> 5 * level;
    }

    Acc prefix = identity();
    bool last_child = true;
    level_start = 0;
#pragma unroll
    for (int level = 0; level < LEVELS; level++) {
        uint32 ancestor = tile >> 5 * level;
        if (ancestor == 0) break;
        Acc sibling = identity();
        if (lane < ancestor % 32) {
            sibling = await(nodes, level_start + (ancestor & ~31u) + lane, seen[level]);
        }
        prefix = combine(reduce_lanes(sibling), prefix);
        level_start += tiles >> 5 * level;
        // Before waiting on a higher level, or the nodes of a level would form a chain.
        last_child = last_child && ancestor % 32 == 31;
        if (last_child && lane == 0) {
            publish(nodes, level_start + ancestor / 32, combine(prefix, total));
        }
    }
    return prefix;
}
