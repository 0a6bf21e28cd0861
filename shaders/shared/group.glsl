// Scans across a group. They use shared memory alone, so they assume nothing about subgroups.
// They scan accumulators, unless the includer names another type as `Item`, with its identity.

#ifndef Item
#define Item Acc
#define ITEM_IDENTITY identity()
#endif

// There are so many scans at once, each of the threads that are this far apart.
#ifndef SCAN_STRIDE
#define SCAN_STRIDE 1u
#endif

// Each step of the scan reads one half of this, and writes the other.
shared Item scan_steps[2 * THREADS];

// Returns the group's aggregate, and in `prefix` that of the earlier threads.
// A barrier must come between two calls.
Item scan_threads(Item own, out Item prefix) {
    uint side = 0u;
    scan_steps[THREAD] = own;
    barrier();
    UNROLL for (uint reach = SCAN_STRIDE; reach < THREADS; reach *= 2u) {
        if (THREAD >= reach) own = combine(scan_steps[side + THREAD - reach], own);
        side = THREADS - side;
        scan_steps[side + THREAD] = own;
        barrier();
    }
    prefix = ITEM_IDENTITY;
    if (THREAD >= SCAN_STRIDE) prefix = scan_steps[side + THREAD - SCAN_STRIDE];
    return scan_steps[side + THREADS - SCAN_STRIDE + THREAD % SCAN_STRIDE];
}

#ifdef ROUNDS
shared Item staged[ROUNDS * THREADS];

// In each round, neighbouring threads hold neighbouring items. This replaces every item with its
// exclusive prefix, and returns the group's aggregate.
Item scan_rounds(inout Item items[ROUNDS]) {
    UNROLL for (uint r = 0u; r < ROUNDS; r++) staged[r * THREADS + THREAD] = items[r];
    barrier();
    Item own = ITEM_IDENTITY, prefix;
    UNROLL for (uint r = 0u; r < ROUNDS; r++) own = combine(own, staged[THREAD * ROUNDS + r]);
    Item aggregate = scan_threads(own, prefix);
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        Item item = staged[THREAD * ROUNDS + r];
        staged[THREAD * ROUNDS + r] = prefix;
        prefix = combine(prefix, item);
    }
    barrier();
    UNROLL for (uint r = 0u; r < ROUNDS; r++) items[r] = staged[r * THREADS + THREAD];
    return aggregate;
}
#endif
