// Segment reductions that take any offsets, even decreasing ones. No thread's work grows with a
// segment's length: a long loop would lose accuracy, and leave the device idle.

#include "operators.cuh"

// Neighbouring threads take neighbouring columns of [rows, width].
#define PITCH (WIDE ? width : 1)

#ifdef REDUCE_SHORT
#include "clip.cuh"
#include "group.cuh"

KERNEL {
    if (block_index() >= ceil_div(segments * PITCH, THREADS / LANES)) return;
    uint32 index = block_index() * (THREADS / LANES) + threadIdx.x / LANES;
    uint32 segment = index / PITCH, lane = threadIdx.x % LANES;
    if (segment >= segments) return;
    uint32 end = offset_at(offsets, segment + 1, rows);
    uint32 begin = lesser(offset_at(offsets, segment, rows), end);
#if HAS_FLAG
    if (end - begin > SHORT_ROWS) {
        if (lane == 0) atomicOr(flag, 1u);
        return;
    }
#endif
    Acc total = fold<LANES>(x + index % PITCH, begin + lane, end, PITCH);
    if (LANES > 1) total = reduce_lanes(total);
    if (lane == 0) y[index] = cast<y_Element>(total);
}
#endif

#ifdef TOTAL_RUNS
KERNEL {
    uint32 index = block_index() * THREADS + threadIdx.x, run = index / PITCH;
    if (*flag == 0 || run >= ceil_div(count, RUN)) return;
    totals[index] = fold<1>(x + index % PITCH, run * RUN, lesser(count, (run + 1) * RUN), PITCH);
}
#endif

#ifdef REDUCE_LONG
#include "clip.cuh"

// Takes the ragged ends of [begin, end), and leaves the whole runs between, counted in runs.
template <class T>
__device__ inline Acc fold_ends(const T* column, uint32& begin, uint32& end, uint32 width) {
    uint32 inner_begin = lesser(ceil_div(begin, RUN) * RUN, end);
    uint32 inner_end = greater(end / RUN * RUN, inner_begin);
    Acc total = fold<1>(column, begin, inner_begin, width);
    total = combine(total, fold<1>(column, inner_end, end, width));
    begin = inner_begin / RUN;
    end = inner_end / RUN;
    return total;
}

KERNEL {
    if (*flag == 0) return;
#pragma unroll 1
    for (int item = 0; item < ITEMS; item++) {
        uint32 index = (block_index() * ITEMS + item) * THREADS + threadIdx.x;
        uint32 segment = index / PITCH, column = index % PITCH;
        if (segment >= segments) return;
        uint32 end = offset_at(offsets, segment + 1, rows);
        uint32 begin = lesser(offset_at(offsets, segment, rows), end);
        if (end < begin + SHORTEST) continue;
        Acc total = fold_ends(x + column, begin, end, PITCH);
        total = combine(total, fold_ends(runs + column, begin, end, PITCH));
        y[index] = cast<y_Element>(combine(total, fold<1>(long_runs + column, begin, end, PITCH)));
    }
}
#endif
