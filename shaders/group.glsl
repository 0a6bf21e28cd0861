// Scans across a group. They use shared memory alone, so they assume nothing about subgroups.
// The includer defines a type `Link`, its associative `combine`, and its `NO_LINK`.

// There are so many scans at once, each of the threads that are this far apart.
#ifndef LINK_STRIDE
#define LINK_STRIDE 1u
#endif

shared Link ladder[2 * THREADS];

// Returns the group's total, and in `before` that of the earlier threads.
// A barrier must come between two calls.
Link scan_threads(Link own, out Link before) {
    uint side = 0u;
    ladder[THREAD] = own;
    barrier();
    UNROLL for (uint reach = LINK_STRIDE; reach < THREADS; reach *= 2u) {
        if (THREAD >= reach) own = combine(ladder[side + THREAD - reach], own);
        side = THREADS - side;
        ladder[side + THREAD] = own;
        barrier();
    }
    before = NO_LINK;
    if (THREAD >= LINK_STRIDE) before = ladder[side + THREAD - LINK_STRIDE];
    return ladder[side + THREADS - LINK_STRIDE + THREAD % LINK_STRIDE];
}

#ifdef ROUNDS
shared Link staged[ROUNDS * THREADS];

// In each round, neighbouring threads hold neighbouring links. Replaces every link with the
// total of those before it, and returns the group's total.
Link scan_rounds(inout Link links[ROUNDS]) {
    UNROLL for (uint r = 0u; r < ROUNDS; r++) staged[r * THREADS + THREAD] = links[r];
    barrier();
    Link own = NO_LINK, before;
    UNROLL for (uint r = 0u; r < ROUNDS; r++) own = combine(own, staged[THREAD * ROUNDS + r]);
    Link total = scan_threads(own, before);
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        Link link = staged[THREAD * ROUNDS + r];
        staged[THREAD * ROUNDS + r] = before;
        before = combine(before, link);
    }
    barrier();
    UNROLL for (uint r = 0u; r < ROUNDS; r++) links[r] = staged[r * THREADS + THREAD];
    return total;
}
#endif
