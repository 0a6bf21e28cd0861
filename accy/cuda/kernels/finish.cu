// Turns segments' totals into results: `fill` for an empty segment, and with MEAN, a quotient.
// Without TOTALS, y holds them. The fill is an Acc's words, for even and for odd columns, which
// are a complex number's parts.

#include "operators.cuh"
#include "clip.cuh"

KERNEL {
    uint32 at = block_index() * THREADS + threadIdx.x, segment = at / width;
    if (segment >= segments) return;
    uint32 end = offset_at(offsets, segment + 1, rows);
    uint32 count = end - lesser(offset_at(offsets, segment, rows), end);
    if (count == 0) {
        uint32 words[2] = {at % 2 ? odd_low : even_low, at % 2 ? odd_high : even_high};
        Acc fill;
        memcpy(&fill, words, sizeof fill);
        y[at] = cast<y_Element>(fill);
    } else {
#if MEAN && TOTALS
        y[at] = cast<y_Element>(totals[at] / count);
#elif MEAN
        y[at] /= count;
#endif
    }
}
