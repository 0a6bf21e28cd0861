// Turns segments' totals into results: `fill` for an empty segment, and with MEAN, a quotient.
// Without TOTALS, y holds them. The fill is an Acc's words, for even and for odd columns, which
// are a complex number's parts.

#include "operators.glsl"
#include "clip.glsl"
#include "bits.glsl"

void main() {
    uint at = GROUP * THREADS + THREAD, segment = at / width;
    if (segment >= segments) return;
    uint end = offset_at(segment + 1u), count = end - min(offset_at(segment), end);
    if (count == 0u) {
        uvec2 fill = at % 2u == 0u ? uvec2(even_low, even_high) : uvec2(odd_low, odd_high);
        y_set(at, y_cast(from_words(fill.xyxy)));
    } else {
#if MEAN && TOTALS
        y_set(at, y_cast(divide(totals_get(at), count)));
#elif MEAN
        y_set(at, divide(y_get(at), count));
#endif
    }
}
