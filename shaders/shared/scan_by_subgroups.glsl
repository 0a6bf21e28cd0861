// The scans of group.glsl by shuffles. Only each subgroup's aggregate passes through shared memory.
// A built-in scan would not do: it knows no user's operator, and promises no order of adding.

Acc shuffle(Acc value, uint lane) {
    uint words[ACC_WORDS];
    to_words(value, words);
    UNROLL for (uint k = 0u; k < ACC_WORDS; k++) words[k] = subgroupShuffle(words[k], lane);
    return from_words(words);
}

#ifdef SEGMENTED
Segmented shuffle(Segmented pair, uint lane) {
    bool has_head = subgroupShuffle(uint(pair.has_head), lane) != 0u;
    return Segmented(has_head, shuffle(pair.aggregate, lane));
}
#endif

// The value of the lane `reach` before this one, or the identity if there is no such lane.
Item from_earlier(Item own, uint reach) {
    Item earlier = shuffle(own, max(LANE, reach) - reach);
    return LANE >= reach ? earlier : ITEM_IDENTITY;
}

Item join_halves(Item own, uint half_width) {
    bool is_second = (LANE & half_width) != 0u;
    Item earlier = shuffle(own, is_second ? BEFORE_HALF(LANE, half_width) : LANE);
    return combine(is_second ? earlier : ITEM_IDENTITY, own);
}

// A span is one subgroup, or SCAN_STRIDE threads if that is more, so that it has a thread of every
// interleaved scan.
shared Item span_aggregates[THREADS * min(SCAN_STRIDE, FEWEST_LANES) / FEWEST_LANES];

// Scans the spans' aggregates. Each is the `own` of its scan's last thread in the span. Returns the
// group's aggregate, and in `prefix` that of the earlier spans.
Item scan_spans(Item own, out Item prefix) {
    uint span = max(SUBGROUP_WIDTH, SCAN_STRIDE), own_span = THREAD >> findMSB(span);
    uint scan = THREAD % SCAN_STRIDE;
    if (LANE + SCAN_STRIDE >= SUBGROUP_WIDTH) span_aggregates[own_span * SCAN_STRIDE + scan] = own;
    barrier();
    Item whole = prefix = ITEM_IDENTITY;
    for (uint k = 0u; k < uint(THREADS) >> findMSB(span); k++) {
        prefix = k == own_span ? whole : prefix;
        whole = combine(whole, span_aggregates[k * SCAN_STRIDE + scan]);
    }
    return whole;
}

Item scan_threads(Item own, out Item prefix, out Item end) {
    for (uint half_width = SCAN_STRIDE; half_width < SUBGROUP_WIDTH; half_width *= 2u) {
        own = join_halves(own, half_width);
    }
    Item earlier_lanes = from_earlier(own, SCAN_STRIDE), whole = scan_spans(own, prefix);
    end = combine(prefix, own);
    prefix = combine(prefix, earlier_lanes);
    return whole;
}

#ifdef ROUNDS
// A subgroup takes a stretch of the tile.
uint slot_of(uint r) { return (gl_SubgroupID * ROUNDS + r) * SUBGROUP_WIDTH + LANE; }

Item scan_rounds(inout Item items[ROUNDS], out Item ends[ROUNDS]) {
    for (uint half_width = 1u; half_width < SUBGROUP_WIDTH; half_width *= 2u) {
        UNROLL for (uint r = 0u; r < ROUNDS; r++) items[r] = join_halves(items[r], half_width);
    }
    Item carry = ITEM_IDENTITY, prefix;
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        Item last = shuffle(items[r], SUBGROUP_WIDTH - 1u);
        ends[r] = combine(carry, items[r]);
        items[r] = combine(carry, from_earlier(items[r], 1u));
        carry = combine(carry, last);
    }
    barrier();  // An earlier call may still be reading.
    Item whole = scan_spans(carry, prefix);
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        items[r] = combine(prefix, items[r]);
        ends[r] = combine(prefix, ends[r]);
    }
    return whole;
}
#endif
