// Reductions of long lines along the last axis, under an operator that commutes.
//
// A line is cut into pieces of up to `stripe` elements. If there are several, a second stage joins
// their totals.

#include "shared/run.h"

#ifdef REDUCE_PIECES

KERNEL {
    Access access = ACCESS;
    const Index end = lesser((group + 1) * height, rows * pieces);
    for (Index piece = group * height; piece < end; piece++) {
        const Index row = piece / pieces, left = piece % pieces * stripe;
        auto element_at = [&](Index c) { return access.load(row, c); };
        auto fetch = [&](Index c) {
            const bool is_past = c + AHEAD >= length;
            access.prefetch(lesser(row + is_past, rows - 1), c + AHEAD - is_past * length);
        };
        const Acc total = Run<false>::reduce(left, lesser(left + stripe, length), element_at, fetch);
#ifdef HAS_totals
        reinterpret_cast<Acc*>(totals)[piece] = total;
#else
        access.store(row, 0, total, length);
#endif
    }
}

#else

KERNEL {
    Access access = ACCESS;
    const Acc* own = reinterpret_cast<const Acc*>(totals) + group * pieces;
    Acc total = own[0];
    NOT_UNROLLED for (Index piece = 1; piece < pieces; piece++) total = combine(total, own[piece]);
    access.store(group, 0, total, length);
}

#endif
