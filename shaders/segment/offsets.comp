// Passes over CSR offsets. A thread takes ITEMS neighbours, so that it loads each once.

#include "shared/clip.glsl"

#define OFFSET(i) offsets_lane(offsets[(i) / 4u], (i) % 4u)

uint first_offset() { return (GROUP * THREADS + THREAD) * ITEMS; }
bool is_idle() { return GROUP * THREADS + THREAD >= ceil_div(segments + 1u, ITEMS); }

// Whether the offset after lane k of a quad is less than it.
bool falls(offsets_Quad quad, offsets_Quad next, uint k) {
    offsets_Quad holder = k < 3u ? quad : next;
    return op_less(offsets_lane(holder, (k + 1u) % 4u), offsets_lane(quad, k)) != 0u;
}

bool finds_decrease() {
    uint first = first_offset();
    offsets_Quad quad = offsets[first / 4u];
    bool found = false;
    UNROLL for (uint item = 0u; item < ITEMS; item += 4u) {
        // Past the end, load the last quad again: no branch then stands between the loads.
        offsets_Quad next = offsets[min(first + item + 4u, segments) / 4u];
        UNROLL for (uint k = 0u; k < 4u; k++) {
            found = falls(quad, next, k) && first + item + k < segments || found;
        }
        quad = next;
    }
    return found;
}

bool misses_an_end() {
    return to_uint64(OFFSET(0u)) != uvec2(0u) || to_uint64(OFFSET(segments)) != uvec2(rows, 0u);
}

#ifdef CHECK_OFFSETS
shared uint verdict;

void main() {
    if (GROUP >= ceil_div(segments + 1u, THREADS * ITEMS)) return;
    if (THREAD == 0u) verdict = 0u;
    barrier();
    if (!is_idle() && finds_decrease() || first_offset() == 0u && misses_an_end()) {
        atomicOr(verdict, 1u);
    }
    barrier();
    if (THREAD == 0u) verdicts[GROUP] = verdict;
}
#endif

#ifdef CHECK_OFFSETS_SERIAL
// For software drivers: a thread streams through ITEMS pairs, and has a verdict of its own.
void main() {
    if (is_idle()) return;
    uint at = first_offset(), end = min(at + ITEMS, segments);
    bool fault = at == 0u && misses_an_end();
    offsets_Quad quad = offsets[at / 4u];
    for (; at + 16u <= end; at += 16u) {
        UNROLL for (uint q = 1u; q <= 4u; q++) {
            offsets_Quad next = offsets[at / 4u + q];
            UNROLL for (uint k = 0u; k < 4u; k++) fault = falls(quad, next, k) || fault;
            quad = next;
        }
    }
    for (; at < end; at++) fault = op_less(OFFSET(at + 1u), OFFSET(at)) != 0u || fault;
    verdicts[GROUP * THREADS + THREAD] = uint(fault);
}
#endif

#ifdef FLAG_DECREASE
void main() {
    if (!is_idle() && finds_decrease()) atomicOr(flag[0], 1u);
}
#endif

#ifdef FLAG_HEADS
// Sets the bit of each segment's head. The flags start zeroed.
void main() {
    if (is_idle()) return;
    uint word = 0u, bits = 0u;
    UNROLL for (uint item = 0u; item < ITEMS; item += 4u) {
        offsets_Quad quad = offsets[min(first_offset() + item, segments) / 4u];
        UNROLL for (uint k = 0u; k < 4u; k++) {
            uint edge = op_clip(offsets_lane(quad, k), rows), head = edge - REVERSE;
            if (first_offset() + item + k > segments || edge < REVERSE) continue;
            if (head / 32u != word && bits != 0u) atomicOr(head_flags[word], bits);
            bits = (head / 32u == word ? bits : 0u) | 1u << head % 32u;
            word = head / 32u;
        }
    }
    if (bits != 0u) atomicOr(head_flags[word], bits);
}
#endif
