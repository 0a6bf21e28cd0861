// Passes over CSR offsets.

#include "shared/clip.cuh"

// Whether this thread's offsets decrease. With STRICT, it is also a fault if one is outside [0,
// rows], if the first is not 0, or if the last is not `rows`.
template <bool STRICT>
__device__ inline bool finds_fault(const offsets_Element* offsets, uint32 rows, uint32 segments) {
    bool fault = false;
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        // Past the end, look at the last offset again: no branch then stands between the loads.
        uint32 i = lesser((block_index() * ITEMS + item) * THREADS + threadIdx.x, segments);
        uint32 offset = op_clip(offsets[i], rows);
        fault |= offset < op_clip(offsets[greater(i, 1) - 1], rows);
        if (STRICT) {
            fault |= static_cast<uint64>(offsets[i]) != offset;
            fault |= (i == 0 && offset != 0) || (i == segments && offset != rows);
        }
    }
    return fault;
}

#ifdef CHECK_OFFSETS
KERNEL {
    if (block_index() >= groups) return;
    int verdict = __syncthreads_or(finds_fault<true>(offsets, rows, segments));
    if (threadIdx.x == 0) verdicts[block_index()] = verdict;
}
#endif

#ifdef FLAG_DECREASE
KERNEL {
    if (block_index() >= groups) return;
    int decreases = __syncthreads_or(finds_fault<false>(offsets, rows, segments));
    if (threadIdx.x == 0 && decreases) atomicOr(flag, 1u);
}
#endif

#ifdef FLAG_HEADS
// Sets the bit of each segment's head. The flags start zeroed. A thread takes neighbouring
// offsets, because their bits often share a word.
KERNEL {
    if (block_index() >= groups) return;
    uint32 first = (block_index() * THREADS + threadIdx.x) * ITEMS;
    if (first > segments) return;
    uint32 edges[ITEMS], word = 0, bits = 0;
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        edges[item] = op_clip(offsets[lesser(first + item, segments)], rows);
    }
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        if (REVERSE && edges[item] == 0) continue;
        uint32 head = edges[item] - REVERSE;
        if (head / 32 != word && bits != 0) atomicOr(head_flags + word, bits);
        bits = (head / 32 == word ? bits : 0) | 1u << head % 32;
        word = head / 32;
    }
    if (bits != 0) atomicOr(head_flags + word, bits);
}
#endif
