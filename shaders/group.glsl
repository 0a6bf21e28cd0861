// Scans across a group. They use shared memory alone, so they assume nothing about subgroups.
// The includer defines ROUNDS, a type `Link`, its associative `combine`, and its `NO_LINK`.

shared Link ladder[2 * THREADS];
shared Link staged[ROUNDS * THREADS];

// Returns the group's total, and in `before` that of the earlier threads.
// A barrier must come between two calls.
Link scan_threads(Link own, out Link before) {
    uint side = 0u;
    ladder[THREAD] = own;
    barrier();
    UNROLL for (uint reach = 1u; reach < THREADS; reach *= 2u) {
        if (THREAD >= reach) own = combine(ladder[side + THREAD - reach], own);
        side = THREADS - side;
        ladder[side + THREAD] = own;
        barrier();
    }
    before = NO_LINK;
    if (THREAD > 0u) before = ladder[side + THREAD - 1u];
    return ladder[side + THREADS - 1u];
}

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
