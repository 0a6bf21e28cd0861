// Segment reductions that take any offsets, even decreasing ones. No thread's work grows with a
// segment's length: a long loop would lose accuracy, and leave the device idle.

#include "operators.cuh"

#ifdef REDUCE_SHORT
#include "clip.cuh"
#include "group.cuh"

KERNEL {
    if (block_index() >= ceil_div(segments, THREADS / LANES)) return;
    uint32 segment = block_index() * (THREADS / LANES) + threadIdx.x / LANES;
    uint32 lane = threadIdx.x % LANES;
    if (segment >= segments) return;
    uint32 end = offset_at(offsets, segment + 1, rows);
    uint32 begin = lesser(offset_at(offsets, segment, rows), end);
#if HAS_FLAG
    if (end - begin > SHORT_ROWS) {
        if (lane == 0) atomicOr(flag, 1u);
        return;
    }
#endif
    Acc total = fold<LANES>(x, begin + lane, end);
    if (LANES > 1) total = reduce_lanes(total);
    if (lane == 0) y[segment] = static_cast<y_Element>(total);
}
#endif

#ifdef TOTAL_RUNS
KERNEL {
    uint32 run = block_index() * THREADS + threadIdx.x;
    if (*flag == 0 || run >= ceil_div(count, RUN)) return;
    totals[run] = fold<1>(x, run * RUN, lesser(count, (run + 1) * RUN));
}
#endif

#ifdef REDUCE_LONG
#include "clip.cuh"

// Takes the ragged ends of [begin, end), and leaves the whole runs between, counted in runs.
template <class T>
__device__ inline Acc fold_ends(const T* elements, uint32& begin, uint32& end) {
    uint32 inner_begin = lesser(ceil_div(begin, RUN) * RUN, end);
    uint32 inner_end = greater(end / RUN * RUN, inner_begin);
    Acc total = combine(fold<1>(elements, begin, inner_begin), fold<1>(elements, inner_end, end));
    begin = inner_begin / RUN;
    end = inner_end / RUN;
    return total;
}

KERNEL {
    if (*flag == 0) return;
#pragma unroll 1
    for (int item = 0; item < ITEMS; item++) {
        uint32 segment = (block_index() * ITEMS + item) * THREADS + threadIdx.x;
        if (segment >= segments) return;
        uint32 end = offset_at(offsets, segment + 1, rows);
        uint32 begin = lesser(offset_at(offsets, segment, rows), end);
        if (end < begin + SHORTEST) continue;
        Acc total = fold_ends(x, begin, end);
        total = combine(total, fold_ends(runs, begin, end));
        y[segment] = static_cast<y_Element>(combine(total, fold<1>(long_runs, begin, end)));
    }
}
#endif
