// Scans across a group: through subgroups if the device has them, and else through shared memory.
// They scan accumulators, unless the includer names another type as `Item`, with its identity.
//
// Item scan_threads(Item own, out Item prefix)
//     Returns the group's aggregate, and in `prefix` that of the earlier threads. A barrier must
//     come between two calls.
// Item scan_rounds(inout Item items[ROUNDS])
//     Replaces every item with its exclusive prefix, and returns the group's aggregate. The items
//     lie in the order of `slot_of`, so in each round neighbouring threads hold neighbours.

#ifndef Item
#define Item Acc
#define ITEM_IDENTITY identity()
#endif

// `scan_threads` makes so many scans at once, each of the threads that are this far apart.
#ifndef SCAN_STRIDE
#define SCAN_STRIDE 1u
#endif

#ifdef FEWEST_LANES
#include "shared/scan_by_subgroups.glsl"
#else
#include "shared/scan_by_steps.glsl"
#endif
