// Scans across a group: through subgroups if the device has them, and else through shared memory.
// They scan accumulators, unless the includer names another type as `Item`, with its identity.
//
// Item scan_threads(Item own, out Item prefix, out Item end)
//     Returns the group's aggregate, in `prefix` that of the earlier threads, and in `end` that of
//     this one too. A barrier must come between two calls.
// Item scan_rounds(inout Item items[ROUNDS], out Item ends[ROUNDS])
//     Replaces every item with its exclusive prefix, and returns the group's aggregate. Under
//     MONOTONE, `ends` gets each item's inclusive prefix. The items lie in the order of `slot_of`, so
//     in each round neighbouring threads hold neighbours.
//
// The scan across threads is Sklansky's: each step adds the last prefix in the first half of a
// stretch to all of its second half. In that order, rounding never makes a sum of non-negative
// values decrease.

#ifndef Item
#define Item Acc
#define ITEM_IDENTITY identity()
#endif

// `scan_threads` runs SCAN_STRIDE interleaved scans at once. Threads that are a multiple of
// SCAN_STRIDE apart are in the same scan.
#ifndef SCAN_STRIDE
#define SCAN_STRIDE 1u
#endif

// For a thread in the second half of a stretch, the last thread of its own scan in the first half.
#define BEFORE_HALF(place, half_width) \
    (((place) & ~((half_width) - 1u)) - SCAN_STRIDE + (place) % SCAN_STRIDE)

#ifdef FEWEST_LANES
#include "shared/scan_by_subgroups.glsl"
#else
#include "shared/scan_by_steps.glsl"
#endif

Item scan_threads(Item own, out Item prefix) {
    Item unused;
    return scan_threads(own, prefix, unused);
}

#ifdef ROUNDS
Item scan_rounds(inout Item items[ROUNDS]) {
    Item unused[ROUNDS];
    return scan_rounds(items, unused);
}
#endif
