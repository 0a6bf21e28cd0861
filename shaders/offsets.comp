// Passes over CSR offsets. A thread takes ITEMS neighbours, so that it loads each once.

#include "clip.glsl"

uint first_offset() { return (GROUP * THREADS + THREAD) * ITEMS; }
bool is_idle() { return GROUP * THREADS + THREAD >= ceil_div(segments + 1u, ITEMS); }

// Whether this thread's offsets decrease; if `strict`, or leave the rows, or miss either end.
bool finds_fault(bool strict) {
    uint first = first_offset(), previous = offset_at(max(first, 1u) - 1u, strict);
    bool fault = strict && first == 0u && previous != 0u;
    UNROLL for (uint item = 0u; item < ITEMS; item += 4u) {
        uvec4 four = offsets_from(first + item, strict, rows);
        fault = fault || any(lessThan(four, uvec4(previous, four.xyz)));
        previous = four.w;
    }
    if (strict && first + ITEMS > segments) fault = fault || offset_at(segments, true) != rows;
    return fault;
}

#ifdef CHECK_OFFSETS
shared uint verdict;

void main() {
    if (GROUP >= ceil_div(segments + 1u, THREADS * ITEMS)) return;
    if (THREAD == 0u) verdict = 0u;
    barrier();
    if (!is_idle() && finds_fault(true)) atomicOr(verdict, 1u);
    barrier();
    if (THREAD == 0u) verdicts[GROUP] = verdict;
}
#endif

#ifdef FLAG_DECREASE
void main() {
    if (!is_idle() && finds_fault(false)) atomicOr(flag[0], 1u);
}
#endif

#ifdef MARK_HEADS
// Fills the zeroed marks that heads.glsl reads.
void main() {
    if (is_idle()) return;
    if (first_offset() == 0u) {
        marks[0] = offset_at(0u);
        marks[1] = offset_at(segments);
    }
    uint word = 0u, bits = 0u;
    UNROLL for (uint item = 0u; item < ITEMS; item += 4u) {
        uvec4 four = offsets_from(first_offset() + item, false, rows);
        UNROLL for (uint k = 0u; k < 4u; k++) {
            if (four[k] < REVERSE) continue;
            uint head = four[k] - REVERSE;
            if (head / 32u != word && bits != 0u) atomicOr(marks[2u + word], bits);
            bits = (head / 32u == word ? bits : 0u) | 1u << head % 32u;
            word = head / 32u;
        }
    }
    if (bits != 0u) atomicOr(marks[2u + word], bits);
}
#endif
