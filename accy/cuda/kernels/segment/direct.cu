// Segment reductions that take any offsets, even decreasing ones. No thread's work grows with a
// segment's length: a long loop would lose accuracy, and leave the device idle.

#include "segment/fold.cuh"
#include "shared/group.cuh"

// Neighbouring threads take neighbouring columns of [rows, width].
#define WIDTH (WIDE ? width : 1)

#ifdef REDUCE_SHORT
KERNEL {
    if (block_index() >= groups) return;
    Access access = ACCESS;
    uint32 index = block_index() * (THREADS / LANES) + threadIdx.x / LANES;
    uint32 segment = index / WIDTH, column = index % WIDTH, lane = threadIdx.x % LANES;
    if (segment >= segments) return;
    uint32 end = access.offset_at(segment + 1), begin = lesser(access.offset_at(segment), end);
#if HAS_FLAG
    if (end - begin > SHORT_ROWS) {
        if (lane == 0) atomicOr(flag, 1u);
        return;
    }
#endif
    auto row = [&](uint32 at) { return access.load(at, column); };
    Acc total = scan_lanes<LANES>(fold_part<LANES>(row, begin, end, lane));
    if (lane == LANES - 1) access.store(segment, column, total, end - begin);
}
#endif

#ifdef REDUCE_RUNS
KERNEL {
    Access access = ACCESS;
    uint32 index = block_index() * THREADS + threadIdx.x, run = index / WIDTH;
    if (*flag == 0 || run >= ceil_div(count, RUN)) return;
    auto row = [&, column = index % WIDTH](uint32 at) { return access.load(at, column); };
    aggregates[index] = fold(row, run * RUN, lesser(count, (run + 1) * RUN));
}
#endif

#ifdef REDUCE_LONG
// Combines the elements of [begin, end) before its first whole run into `first`, and those after
// its last whole run into `last`. `begin` and `end` then give the whole runs that are left, counted
// in runs.
template <class Element>
__device__ inline void fold_ends(Acc& first, Acc& last, Element element, uint32& begin,
                                 uint32& end) {
    uint32 inner_begin = lesser(ceil_div(begin, RUN) * RUN, end);
    uint32 inner_end = greater(end / RUN * RUN, inner_begin);
    first = combine(first, fold(element, begin, inner_begin));
    last = combine(fold(element, inner_end, end), last);
    begin = inner_begin / RUN;
    end = inner_end / RUN;
}

KERNEL {
    if (*flag == 0) return;
    Access access = ACCESS;
#pragma unroll 1
    for (int item = 0; item < ITEMS; item++) {
        uint32 index = (block_index() * ITEMS + item) * THREADS + threadIdx.x;
        uint32 segment = index / WIDTH, column = index % WIDTH;
        if (segment >= segments) return;
        uint32 end = access.offset_at(segment + 1), begin = lesser(access.offset_at(segment), end);
        uint32 count = end - begin;
        if (end < begin + SHORTEST) continue;
        auto row = [&](uint32 at) { return access.load(at, column); };
        auto short_run = [&](uint32 at) { return runs[at * WIDTH + column]; };
        auto long_run = [&](uint32 at) { return long_runs[at * WIDTH + column]; };
        Acc first = identity(), last = identity();
        fold_ends(first, last, row, begin, end);
        fold_ends(first, last, short_run, begin, end);
        first = combine(first, fold(long_run, begin, end));
        access.store(segment, column, combine(first, last), count);
    }
}
#endif
