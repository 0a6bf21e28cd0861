// A segmented scan is a plain scan of these pairs. A pair stands for some neighbouring rows:
// whether a segment starts among them, and their aggregate since then.

#include "shared/group.cuh"

struct Segmented {
    uint32 has_head;
    Acc aggregate;
};

__device__ inline Segmented segmented_identity() { return {0, identity()}; }

__device__ inline Segmented combine(Segmented a, Segmented b) {
    return {a.has_head | b.has_head, b.has_head ? b.aggregate : combine(a.aggregate, b.aggregate)};
}

__device__ inline Segmented shuffle(Segmented pair, uint32 from_lane) {
    uint32 has_head = __shfl_sync(ALL_LANES, pair.has_head, from_lane % 32);
    return {has_head, shuffle(pair.aggregate, from_lane)};
}
