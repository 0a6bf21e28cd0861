// The first stage of a reduction by ids, for so few segments that each warp has a table of them in
// shared memory. A warp adds its rows in their order, with no atomics, so every run gives the same
// bits. The block then joins its tables into one column of `parts`, which is [segments, groups].
// A row whose id is out of range gets the key SLOTS, and is left out.

#include "shared/group.cuh"

constexpr uint32 BATCH = 8;  // The rows that a lane loads at once.
static_assert(ITEMS % BATCH == 0, "a warp takes whole batches");

// Adds a row from each lane. Lanes with one key first combine their rows, by pointer jumping along
// the list that they form, so that only the first of them touches the table.
__device__ inline void add_rows(Acc (&table)[SLOTS], uint32 key, Acc cell) {
    const uint32 peers = lanes_with<2 * SLOTS>(key), own = 1u << lane_index();
    const uint32 later = peers & ~(own | (own - 1));
    uint32 next = __popc(~later & (later - 1));  // The next peer's lane, or 32 if there is none.
    while (__ballot_sync(ALL_LANES, next < 32)) {
        const Acc rest = shuffle(cell, next);
        const uint32 beyond = __shfl_sync(ALL_LANES, next, next % 32);
        if (next < 32) cell = combine(cell, rest), next = beyond;
    }
    if (key < SLOTS && (peers & (own - 1)) == 0) table[key] = combine(table[key], cell);
    __syncwarp();
}

KERNEL {
    __shared__ Acc tables[WARPS][SLOTS];

    if (block_index() >= groups) return;
    Access access = ACCESS;
    for (uint32 s = lane_index(); s < segments; s += 32) tables[warp_index()][s] = identity();
    __syncwarp();
    const uint32 begin = (block_index() * WARPS + warp_index()) * 32 * ITEMS;
#pragma unroll 1
    for (uint32 first = begin; first < lesser(begin + 32 * ITEMS, rows); first += 32 * BATCH) {
        uint32 keys[BATCH];
        Acc cells[BATCH];
#pragma unroll
        for (int b = 0; b < BATCH; b++) {
            // Past the end, this loads the last row again, so no branch stands between the loads.
            const uint32 row = first + 32 * b + lane_index(), held = lesser(row, rows - 1);
            const uint64 id = static_cast<uint64>(ids[held]);
            keys[b] = row < rows && id < segments ? static_cast<uint32>(id) : SLOTS;
            cells[b] = access.load(held, 0);
        }
#pragma unroll
        for (int b = 0; b < BATCH; b++) add_rows(tables[warp_index()], keys[b], cells[b]);
    }
    __syncthreads();
    for (uint32 s = threadIdx.x; s < segments; s += THREADS) {
        Acc total = tables[0][s];
#pragma unroll
        for (int warp = 1; warp < WARPS; warp++) total = combine(total, tables[warp][s]);
        parts[s * groups + block_index()] = total;
    }
}
