// Reductions with an accumulator in each SIMD lane, for an operator that commutes.
//
// The number of lanes is fixed, and not the processor's, so that the bits are the same on any.

#include "shared/cells.h"

constexpr Index LANES = 16;
using Lanes = Cells<LANES, Part>;

#define EACH_LANE(k) IN_LANES(LANES) for (Index k = 0; k < LANES; k++)

// Clang would compare a loop's own counter in 64 bits, which takes two vectors.
constexpr int32 LANE_NUMBERS[LANES] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

inline Part or_identity(bool is_wanted, Part cell) {
    return select(-Mask(is_wanted), cell, narrowed(identity()));
}

// Spreads at least LANES elements over the lanes. It calls `fetch` with its position, for
// prefetching. The last vector is moved back to end at the last element, and masks what it repeats.
template <class ElementAt, class Fetch>
inline Lanes in_lanes(Index count, ElementAt element_at, Fetch fetch) {
    Lanes lanes;
    EACH_LANE(k) lanes.set(k, narrowed(element_at(count - LANES + k)));
    if (const int32 repeated = -count % LANES) {
        EACH_LANE(k) lanes.set(k, or_identity(LANE_NUMBERS[k] >= repeated, lanes[k]));
    }
    for (Index first = 0; first + LANES < count; first += LANES) {
        fetch(first);
        EACH_LANE(k) lanes.set(k, combine(lanes[k], narrowed(element_at(first + k))));
    }
    return lanes;
}

inline Acc total_of(Lanes lanes) {
#if IS_LONG  // Each copy of the operator takes long to compile.
    Part total = lanes[0];
    NOT_UNROLLED for (Index k = 1; k < LANES; k++) total = combine(total, lanes[k]);
    return widened(total);
#else
    ROLLED for (Index k = 0; k < 8; k++) lanes.set(k, combine(lanes[k], lanes[k + 8]));
    ROLLED for (Index k = 0; k < 4; k++) lanes.set(k, combine(lanes[k], lanes[k + 4]));
    return widened(combine(combine(lanes[0], lanes[2]), combine(lanes[1], lanes[3])));
#endif
}

// Combines each run of LENGTH cells into one, which goes to `keep`. For many runs together that
// takes a third of the instructions of `total_of`, as every vector is full.
template <Index LENGTH, Index COUNT, class Keep>
inline void total_each(const Cells<COUNT, Part>& cells, Keep keep) {
    if constexpr (LENGTH == 1) {
        VECTORISED for (Index i = 0; i < COUNT; i++) keep(i, cells[i]);
    } else {
        Cells<COUNT / 2, Part> pairs;
        VECTORISED for (Index i = 0; i < COUNT / 2; i++) {
            pairs.set(i, combine(cells[2 * i], cells[2 * i + 1]));
        }
        total_each<LENGTH / 2>(pairs, keep);
    }
}
