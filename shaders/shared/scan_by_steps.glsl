// The scans of group.glsl in shared memory alone.

// Each step of the scan reads one half of this, and writes the other.
shared Item scan_steps[2 * THREADS];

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

uint slot_of(uint r) { return r * THREADS + THREAD; }

Item scan_rounds(inout Item items[ROUNDS]) {
    UNROLL for (uint r = 0u; r < ROUNDS; r++) staged[slot_of(r)] = items[r];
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
    UNROLL for (uint r = 0u; r < ROUNDS; r++) items[r] = staged[slot_of(r)];
    return aggregate;
}
#endif
