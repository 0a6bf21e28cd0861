// Checks of CSR offsets. A thread takes ITEMS neighbours, so that it loads each once.

#include "clip.glsl"

// Whether this thread's offsets decrease; if `strict`, or leave the rows, or miss either end.
bool finds_fault(bool strict) {
    uint first = (GROUP * THREADS + THREAD) * ITEMS;
    if (first > segments) return false;
    uint previous = narrow(offsets_get(max(first, 1u) - 1u), strict);
    bool fault = strict && first == 0u && previous != 0u;
    UNROLL for (uint item = 0u; item < ITEMS; item++) {
        // Past the end, look at the last offset again: no branch then stands between the loads.
        uint offset = narrow(offsets_get(min(first + item, segments)), strict);
        fault = fault || offset < previous;
        previous = offset;
    }
    return fault || strict && first + ITEMS > segments && previous != rows;
}

#ifdef CHECK_OFFSETS
shared uint verdict;

void main() {
    if (GROUP >= ceil_div(segments + 1u, THREADS * ITEMS)) return;
    if (THREAD == 0u) verdict = 0u;
    barrier();
    if (finds_fault(true)) atomicOr(verdict, 1u);
    barrier();
    if (THREAD == 0u) verdicts[GROUP] = verdict;
}
#endif

#ifdef FLAG_DECREASE
void main() {
    if (GROUP >= ceil_div(segments + 1u, THREADS * ITEMS)) return;
    if (finds_fault(false)) atomicOr(flag[0], 1u);
}
#endif
