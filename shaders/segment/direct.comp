// Segment reductions that take any offsets, even decreasing ones. No thread's work grows with a
// segment's length: a long loop would lose accuracy, and lavapipe 22 cuts it short.

#include "segment/fold.glsl"

// Neighbouring threads take neighbouring columns of [rows, width].
#if WIDE
#define WIDTH width
#else
#define WIDTH 1u
#endif
#define ROW(row) load(row, column)

#ifdef REDUCE_SHORT
shared Acc parts[THREADS];

void main() {
    if (GROUP >= groups) return;
    uint index = GROUP * (THREADS / LANES) + THREAD / LANES, lane = THREAD % LANES;
    uint segment = index / WIDTH, column = index % WIDTH;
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
    Acc total = identity();
    FOLD_PART(total, ROW, begin, end, lane, LANES)
#if LANES > 1
    // Neighbouring lanes are combined first, which keeps their order.
    UNROLL for (uint reach = 1u; reach < LANES; reach *= 2u) {
        if (lane % (2u * reach) == reach) parts[THREAD] = total;
        barrier();
        if (lane % (2u * reach) == 0u) total = combine(total, parts[THREAD + reach]);
    }
#endif
    if (segment < segments && lane == 0u) store(segment, column, total, end - begin);
}
#endif

#ifdef REDUCE_RUNS
void main() {
    uint index = GROUP * THREADS + THREAD, run = index / WIDTH, column = index % WIDTH;
    if (flag[0] == 0u || run >= ceil_div(count, RUN)) return;
    uint end = min(count, (run + 1u) * RUN);
    Acc total = identity();
    FOLD(total, ROW, run * RUN, end, 1u)
    aggregates[index] = total;
}
#endif

#ifdef REDUCE_LONG
#define SHORT_RUN(run) runs[(run) * WIDTH + column]
#define LONG_RUN(run) long_runs[(run) * WIDTH + column]

// Combines the elements of [begin, end) before its first whole run into `first`, and those after
// its last whole run into `last`. `begin` and `end` then give the whole runs that are left, counted
// in runs.
#define FOLD_ENDS(first, last, element, begin, end)              \
    {                                                            \
        uint inner_begin = min(ceil_div(begin, RUN) * RUN, end); \
        uint inner_end = max(end / RUN * RUN, inner_begin);      \
        Acc ragged = identity();                                 \
        FOLD(first, element, begin, inner_begin, 1u)             \
        FOLD(ragged, element, inner_end, end, 1u)                \
        last = combine(ragged, last);                            \
        begin = inner_begin / RUN;                               \
        end = inner_end / RUN;                                   \
    }

void main() {
    if (flag[0] == 0u) return;
    for (uint item = 0u; item < ITEMS; item++) {
        uint index = (GROUP * ITEMS + item) * THREADS + THREAD;
        uint segment = index / WIDTH, column = index % WIDTH;
        if (segment >= segments) return;
        uint end = offset_at(segment + 1u), begin = min(offset_at(segment), end);
        uint count = end - begin;
        if (count < SHORTEST) continue;
        Acc first = identity(), last = identity();
        FOLD_ENDS(first, last, ROW, begin, end)
        FOLD_ENDS(first, last, SHORT_RUN, begin, end)
        FOLD(first, LONG_RUN, begin, end, 1u)
        store(segment, column, combine(first, last), count);
    }
}
#endif
