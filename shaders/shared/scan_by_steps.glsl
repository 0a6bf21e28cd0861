// The scans of group.glsl in shared memory alone.

// A double buffer: each step of the scan reads one half, and writes the other.
shared Item scan_steps[2 * THREADS];

Item scan_threads(Item own, out Item prefix, out Item end) {
    uint side = 0u;
    scan_steps[THREAD] = own;
    barrier();
    UNROLL for (uint half_width = SCAN_STRIDE; half_width < THREADS; half_width *= 2u) {
        if ((THREAD & half_width) != 0u) {
            own = combine(scan_steps[side + BEFORE_HALF(THREAD, half_width)], own);
        }
        side = THREADS - side;
        scan_steps[side + THREAD] = own;
        barrier();
    }
    end = own;
    prefix = ITEM_IDENTITY;
    if (THREAD >= SCAN_STRIDE) prefix = scan_steps[side + THREAD - SCAN_STRIDE];
    return scan_steps[side + THREADS - SCAN_STRIDE + THREAD % SCAN_STRIDE];
}

#ifdef ROUNDS
shared Item staged[ROUNDS * THREADS];

uint slot_of(uint r) { return r * THREADS + THREAD; }

Item scan_rounds(inout Item items[ROUNDS], out Item ends[ROUNDS]) {
#if MONOTONE
    barrier();  // After an earlier call, a neighbour may still be reading these slots.
#endif
    UNROLL for (uint r = 0u; r < ROUNDS; r++) staged[slot_of(r)] = items[r];
    barrier();
    Item own = ITEM_IDENTITY, local = own, prefix, end;
    UNROLL for (uint r = 0u; r < ROUNDS; r++) own = combine(own, staged[THREAD * ROUNDS + r]);
    Item aggregate = scan_threads(own, prefix, end);
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        Item item = staged[THREAD * ROUNDS + r];
#if MONOTONE
        staged[THREAD * ROUNDS + r] = settle(prefix, local, own, end);
        local = combine(local, item);
#else
        staged[THREAD * ROUNDS + r] = prefix;
#endif
        prefix = combine(prefix, item);
    }
    barrier();
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        items[r] = staged[slot_of(r)];
#if MONOTONE
        uint next = slot_of(r) + 1u;
        ends[r] = next < ROUNDS * THREADS ? staged[min(next, ROUNDS * THREADS - 1u)] : aggregate;
#else
        ends[r] = ITEM_IDENTITY;
#endif
    }
    return aggregate;
}
#endif
