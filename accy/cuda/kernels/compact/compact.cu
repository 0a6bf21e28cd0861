// Selection by a mask, in which a block takes a tile, and a thread takes one vector of its mask.
// `ends` has the number kept up to the end of each tile, and y has room for `kept`.

#include "shared/group.cuh"

constexpr uint32 TILE = THREADS * ITEMS;
static_assert(ITEMS == 16, "a thread's part of the mask is one vector");

// A bit for each byte of the word that is not zero.
__device__ inline uint32 nonzero_bytes(uint32 word) {
    uint32 tops = (((word & 0x7f7f7f7fu) + 0x7f7f7f7fu) | word) & 0x80808080u;
    return tops * 0x00204081u >> 28;
}

// A bit for each of this thread's entries that is kept.
__device__ inline uint32 kept_bits(const uint8* mask, uint32 tile, uint32 count) {
    uint32 first = tile * TILE + threadIdx.x * ITEMS, bits = 0;
    if (is_aligned<ITEMS>(mask) && first + ITEMS <= count) {
        Vector<uint32, 4> words = load_vector<4>(reinterpret_cast<const uint32*>(mask + first));
#pragma unroll
        for (int k = 0; k < 4; k++) bits |= nonzero_bytes(words.at[k]) << 4 * k;
    } else {
#pragma unroll
        for (int k = 0; k < ITEMS; k++) bits |= uint32(first + k < count && mask[first + k]) << k;
    }
    return bits;
}

#ifdef COUNT_KEPT
KERNEL {
    uint32 tile = block_index();
    if (tile >= ceil_div(count, TILE)) return;
    uint32 own[1] = {uint32(__popc(kept_bits(mask, tile, count)))};
    uint32 total = scan_rounds(own, 0u);
    if (threadIdx.x == 0) counts[tile] = total;
}
#endif

#if defined(KEEP_ELEMENTS) || defined(KEEP_POSITIONS)
// Spreads the slots over the banks of shared memory. If the mask is all true, threads write 16
// slots apart, and would otherwise all use the same two banks.
__device__ inline uint32 skewed(uint32 slot) { return slot ^ (slot / 32 % 16); }

// The kept positions are listed in shared memory, so that neighbouring threads store neighbours,
// and only what is kept is loaded.
KERNEL {
    __shared__ uint32 listed[TILE];
    uint32 tile = block_index();
    if (tile >= ceil_div(count, TILE)) return;
    uint32 begin = tile > 0 ? ends[tile - 1] : 0;
    uint32 bits = kept_bits(mask, tile, count), next[1] = {uint32(__popc(bits))};
    uint32 total = scan_rounds(next, 0u);
    total = lesser(total, kept - lesser(begin, kept));
#pragma unroll
    for (int k = 0; k < ITEMS; k++) {
        if (bits >> k & 1) listed[skewed(next[0]++)] = tile * TILE + threadIdx.x * ITEMS + k;
    }
    __syncthreads();

    y_Element values[ITEMS] = {};
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        uint32 slot = i * THREADS + threadIdx.x;
#ifdef KEEP_ELEMENTS
        if (slot < total) values[i] = x[listed[skewed(slot)]];
#else
        if (slot < total) values[i] = listed[skewed(slot)];
#endif
    }
    y += begin;
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        uint32 slot = i * THREADS + threadIdx.x;
        if (slot < total) y[slot] = values[i];
    }
}
#endif
