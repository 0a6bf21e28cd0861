// Two passes: one checks whether offsets or ids decrease, and one turns sorted ids into offsets.

#include "shared/clip.h"

#ifdef FLAG_DECREASE

// With CLIPPED, x is offsets, which are clipped to [0, limit]. Otherwise x is ids, and any that is
// out of range counts as `limit`.
KERNEL {
    const Index begin = greater(group * height, 1), end = lesser((group + 1) * height, count);
    if (read_once(flag)) return;
    // The first loop compares the raw values, in their own narrow type, which is fast. Only if one
    // decreases or is negative does the second loop compare the exact keys.
    x_Element is_odd = 0;
    for (Index i = begin; i < end; i++) is_odd |= (x[i] < x[i - 1]) | (x[i - 1] < x_Element(0));
    auto key = [=](Index i) { return CLIPPED ? op_clip(x[i], limit) : lesser(x[i], limit); };
    for (Index i = begin; is_odd && i < end; i++) {
        if (key(i) < key(i - 1)) return __atomic_store_n(flag, 1, __ATOMIC_RELAXED);
    }
}

#else

// A tile takes a share of the segments, and finds each one's first row by a galloping search.
KERNEL {
    const Index begin = group * height, end = lesser(begin + height, segments + 1);
    Index row = 0;
    for (Index segment = begin; segment < end; segment++) {
        // Galloping costs little for a short segment, and does not read all of a long one.
        Index step = 1;
        for (; row + step <= rows && Index(ids[row + step - 1]) < segment; step *= 2) row += step;
        for (; step; step /= 2) {
            if (row + step <= rows && Index(ids[row + step - 1]) < segment) row += step;
        }
        offsets[segment] = row;
    }
}

#endif
