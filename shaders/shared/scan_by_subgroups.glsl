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

// What the lane so far back holds, or the identity if there is none.
Item from_earlier(Item own, uint reach) {
    Item earlier = shuffle(own, max(LANE, reach) - reach);
    return LANE >= reach ? earlier : ITEM_IDENTITY;
}

// A span is a subgroup, or as many of them as it takes to have a thread of each scan.
shared Item span_aggregates[THREADS * min(SCAN_STRIDE, FEWEST_LANES) / FEWEST_LANES];

// `own` counts only in the last thread that each scan has in a span.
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

Item scan_threads(Item own, out Item prefix) {
    for (uint reach = SCAN_STRIDE; reach < SUBGROUP_WIDTH; reach *= 2u) {
        own = combine(from_earlier(own, reach), own);
    }
    Item earlier_lanes = from_earlier(own, SCAN_STRIDE), whole = scan_spans(own, prefix);
    prefix = combine(prefix, earlier_lanes);
    return whole;
}

#ifdef ROUNDS
// A subgroup takes a stretch of the tile.
uint slot_of(uint r) { return (gl_SubgroupID * ROUNDS + r) * SUBGROUP_WIDTH + LANE; }

Item scan_rounds(inout Item items[ROUNDS]) {
    for (uint reach = 1u; reach < SUBGROUP_WIDTH; reach *= 2u) {
        UNROLL for (uint r = 0u; r < ROUNDS; r++) {
            items[r] = combine(from_earlier(items[r], reach), items[r]);
        }
    }
    Item carry = ITEM_IDENTITY, prefix;
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        Item last = shuffle(items[r], SUBGROUP_WIDTH - 1u);
        items[r] = combine(carry, from_earlier(items[r], 1u));
        carry = combine(carry, last);
    }
    barrier();  // An earlier call may still be reading.
    Item whole = scan_spans(carry, prefix);
    UNROLL for (uint r = 0u; r < ROUNDS; r++) items[r] = combine(prefix, items[r]);
    return whole;
}
#endif
