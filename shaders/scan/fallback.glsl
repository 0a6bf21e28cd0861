// Decoupled fallback (Smith, Levien and Owens 2025). A group looks back for a tile whose carry is
// known, and adds the aggregates of the tiles since. Vulkan does not promise that a waiting group
// lets another run, so if an aggregate is slow to come, the group works it out with `aggregate_of`.
//
// Aggregates are always combined from left to right, and each has the same bits whichever group
// works it out. So every run gives the same bits.

#define WINDOW 32u  // The tiles that are looked at together.
#define POLLS 4u
#define RUN 256u

// The prefix before a tile, in two parts: the whole runs of RUN tiles, and the tiles since. Summing
// each run apart keeps a float sum accurate.
struct Carry { Acc runs, since; };

Carry past(Carry carry, uint tile, Acc aggregate) {
    Acc since = combine(carry.since, aggregate);
    if (tile % RUN == RUN - 1u) return Carry(combine(carry.runs, since), identity());
    return Carry(carry.runs, since);
}

// `tile_status` is a ticket, and then for each tile its aggregate and the carry past it. Each 16
// bits share a word with their own ready flag, which starts zeroed, so no ordering is needed.
#define HALVES (2u * ACC_WORDS)
#define READY 0x10000u
#define AGGREGATE 0u
#define RUNS 1u
#define SINCE 2u

uint slot_of(uint tile, uint field) { return 1u + (3u * tile + field) * HALVES; }

void publish(uint tile, uint field, Acc value) {
    uint words[ACC_WORDS];
    to_words(value, words);
    UNROLL for (uint k = 0u; k < HALVES; k++) {
        uint slot = READY | words[k / 2u] >> k % 2u * 16u & 0xffffu;
        atomicStore(tile_status[slot_of(tile, field) + k], slot, gl_ScopeDevice, 0, 0);
    }
}

bool try_to_read(uint tile, uint field, out Acc value) {
    uint words[ACC_WORDS], ready = READY;
    UNROLL for (uint k = 0u; k < ACC_WORDS; k++) words[k] = 0u;
    UNROLL for (uint k = 0u; k < HALVES; k++) {
        uint slot = atomicLoad(tile_status[slot_of(tile, field) + k], gl_ScopeDevice, 0, 0);
        words[k / 2u] |= (slot & 0xffffu) << k % 2u * 16u;
        ready &= slot;
    }
    value = from_words(words);
    return ready != 0u;
}

shared uint union_of_bits;
shared Carry found;
shared Acc window[WINDOW];

// The bitwise OR of `bits` over the whole group, which every thread gets.
uint from_any(uint bits) {
    barrier();
    if (THREAD == 0u) union_of_bits = 0u;
    barrier();
    if (bits != 0u) atomicOr(union_of_bits, bits);
    barrier();
    return union_of_bits;
}

// Gives the group the next tile from an atomic counter. Groups start in any order, and this way a
// group looks back only at tiles whose groups have started.
uint take_ticket() { return from_any(THREAD == 0u ? atomicAdd(tile_status[0], 1u) : 0u); }

// Returns the nearest tile, at or before this one, whose carry is known.
uint find_carry(uint tile, out Carry carry) {
    carry = Carry(identity(), identity());
    for (; tile > 0u; tile -= min(tile, WINDOW)) {
        Carry own;
        bool known = false;
        if (THREAD < min(tile, WINDOW)) {
            known = try_to_read(tile - 1u - THREAD, RUNS, own.runs);
            known = try_to_read(tile - 1u - THREAD, SINCE, own.since) && known;
        }
        int nearest = findLSB(from_any(known ? 1u << THREAD : 0u));
        if (nearest < 0) continue;
        if (THREAD == nearest) found = own;
        barrier();
        carry = found;
        return tile - nearest;
    }
    return 0u;
}

// The whole group calls this. It publishes the tile's aggregate, and returns the prefixes before
// and after the tile as a Part.
Part look_back(uint tile, Acc aggregate) {
    if (THREAD == 0u) publish(tile, AGGREGATE, aggregate);
    Carry carry;
    for (uint first = find_carry(tile, carry); first < tile; first += WINDOW) {
        uint taken = min(tile - first, WINDOW);
        bool waiting = THREAD < taken;
        Acc earlier = identity();
        while (true) {  // Each turn reduces one late tile, and the others may arrive meanwhile.
            for (uint poll = 0u; poll < POLLS && waiting; poll++) {
                waiting = !try_to_read(first + THREAD, AGGREGATE, earlier);
            }
            int late = findLSB(from_any(waiting ? 1u << THREAD : 0u));
            if (late < 0) break;
            Acc worked_out = aggregate_of(first + late);
            if (THREAD == late) {
                earlier = worked_out;
                waiting = false;
                publish(first + THREAD, AGGREGATE, earlier);
            }
        }
        if (THREAD < taken) window[THREAD] = earlier;
        barrier();
        for (uint k = 0u; k < taken; k++) carry = past(carry, first + k, window[k]);
    }
    Carry next = past(carry, tile, aggregate);
    if (THREAD == 0u) {
        publish(tile, RUNS, next.runs);
        publish(tile, SINCE, next.since);
    }
    // Every NaN is made the same one. A driver may swap an operation's operands in one place and
    // not in another, so which of two NaNs survives would depend on which group worked out the
    // carry.
    Acc start = with_one_nan(combine(carry.runs, carry.since));
    return Part(start, aggregate, combine(next.runs, next.since));
}
