// Segment reductions that take any offsets, even decreasing ones. No thread's work grows with a
// segment's length: a long loop would lose accuracy, and lavapipe 22 cuts it short.

#include "operators.glsl"

// Neighbouring threads take neighbouring columns of [rows, width].
#if WIDE
#define PITCH width
#else
#define PITCH 1u
#endif
#define IN_X(row) x_get((row) * PITCH + column)

#ifdef REDUCE_SHORT
#include "clip.glsl"

shared Acc partials[THREADS];

void main() {
    if (GROUP >= ceil_div(segments * PITCH, THREADS / LANES)) return;
    uint index = GROUP * (THREADS / LANES) + THREAD / LANES, lane = THREAD % LANES;
    uint segment = index / PITCH, column = index % PITCH;
    uint begin = 0u, end = 0u;
    if (segment < segments) {
        end = offset_at(segment + 1u);
        begin = min(offset_at(segment), end);
    }
#if HAS_FLAG
    if (end - begin > SHORT_ROWS) {
        if (lane == 0u) atomicOr(flag[0], 1u);
        begin = end;
    }
#endif
    Acc total = IDENTITY;
    FOLD(total, IN_X, begin + lane, end, LANES)
#if LANES > 1
    UNROLL for (uint reach = LANES / 2u; reach > 0u; reach /= 2u) {
        if (lane >= reach && lane < 2u * reach) partials[THREAD] = total;
        barrier();
        if (lane < reach) total = combine(total, partials[THREAD + reach]);
    }
#endif
    if (segment < segments && lane == 0u) y_set(index, y_cast(total));
}
#endif

#ifdef TOTAL_RUNS
void main() {
    uint index = GROUP * THREADS + THREAD, run = index / PITCH, column = index % PITCH;
    if (flag[0] == 0u || run >= ceil_div(count, RUN)) return;
    uint end = min(count, (run + 1u) * RUN);
    Acc total = IDENTITY;
    FOLD(total, IN_X, run * RUN, end, 1u)
    totals[index] = total;
}
#endif

#ifdef REDUCE_LONG
#include "clip.glsl"

#define IN_RUNS(run) runs[(run) * PITCH + column]
#define IN_LONG_RUNS(run) long_runs[(run) * PITCH + column]

// Takes the ragged ends of [begin, end), and leaves the whole runs between, counted in runs.
#define FOLD_ENDS(total, get, begin, end)                        \
    {                                                            \
        uint inner_begin = min(ceil_div(begin, RUN) * RUN, end); \
        uint inner_end = max(end / RUN * RUN, inner_begin);      \
        FOLD(total, get, begin, inner_begin, 1u)                 \
        FOLD(total, get, inner_end, end, 1u)                     \
        begin = inner_begin / RUN;                               \
        end = inner_end / RUN;                                   \
    }

void main() {
    if (flag[0] == 0u) return;
    for (uint item = 0u; item < ITEMS; item++) {
        uint index = (GROUP * ITEMS + item) * THREADS + THREAD;
        uint segment = index / PITCH, column = index % PITCH;
        if (segment >= segments) return;
        uint end = offset_at(segment + 1u), begin = min(offset_at(segment), end);
        if (end - begin < SHORTEST) continue;
        Acc total = IDENTITY;
        FOLD_ENDS(total, IN_X, begin, end)
        FOLD_ENDS(total, IN_RUNS, begin, end)
        FOLD(total, IN_LONG_RUNS, begin, end, 1u)
        y_set(index, y_cast(total));
    }
}
#endif
