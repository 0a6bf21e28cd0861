// Decoupled fallback (Smith, Levien and Owens 2025). A group looks back for a tile whose carry is
// known, and adds the totals of the tiles since. Vulkan does not promise that a waiting group lets
// another run, so if a total is slow to come, the group works it out itself with `total_of`.
//
// Totals are added from left to right, wherever that starts, and a total has the same bits whoever
// works it out. So every run gives the bits of the plain chain.

#include "bits.glsl"

#define WINDOW 32u  // The tiles that are looked at together.
#define POLLS 4u
#define RUN 256u

// All that comes before a tile. Each run of tiles is totalled apart, which keeps a float accurate.
struct Carry { Acc runs, since; };

Carry past(Carry carry, uint tile, Acc total) {
    Acc since = combine(carry.since, total);
    if (tile % RUN == RUN - 1u) return Carry(combine(carry.runs, since), IDENTITY);
    return Carry(carry.runs, since);
}

// `state` is a ticket, then for each tile its total and the carry past it. Each 16 bits travel
// beside their own ready flag in a word that starts zeroed, so no ordering is needed.
#define HALVES (2u * ACC_WORDS)
#define READY 0x10000u
#define TOTAL 0u
#define RUNS 1u
#define SINCE 2u

uint slot_of(uint tile, uint field) { return 1u + (3u * tile + field) * HALVES; }

void publish(uint tile, uint field, Acc value) {
    uvec4 words = words_of(value);
    UNROLL for (uint k = 0u; k < HALVES; k++) {
        uint slot = READY | words[k / 2u] >> k % 2u * 16u & 0xffffu;
        atomicStore(state[slot_of(tile, field) + k], slot, gl_ScopeDevice, 0, 0);
    }
}

bool try_to_read(uint tile, uint field, out Acc value) {
    uvec4 words = uvec4(0u);
    uint ready = READY;
    UNROLL for (uint k = 0u; k < HALVES; k++) {
        uint slot = atomicLoad(state[slot_of(tile, field) + k], gl_ScopeDevice, 0, 0);
        words[k / 2u] |= (slot & 0xffffu) << k % 2u * 16u;
        ready &= slot;
    }
    value = from_words(words);
    return ready != 0u;
}

shared uint told;  // What a few threads tell the group.
shared Carry found;
shared Acc window[WINDOW];

// Gives every thread the union of the bits.
uint from_any(uint bits) {
    barrier();
    if (THREAD == 0u) told = 0u;
    barrier();
    if (bits != 0u) atomicOr(told, bits);
    barrier();
    return told;
}

// Groups start in any order. With a ticket, those that a group looks back at have all started.
uint take_ticket() { return from_any(THREAD == 0u ? atomicAdd(state[0], 1u) : 0u); }

// Returns the nearest tile, at or before this one, whose carry is known.
uint find_carry(uint tile, out Carry carry) {
    carry = Carry(IDENTITY, IDENTITY);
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

// A driver may swap an operation's operands in one place and not in another. Which of two NaNs
// survives would then depend on who worked out the carry.
Acc with_one_nan(Acc value) {
#if defined(ACCUMULATOR_float32)
    if (is_nan(value)) value = NAN32;
#elif defined(ACCUMULATOR_scaled32)
    if (is_nan(value.fraction)) value.fraction = NAN32;
#elif defined(ACCUMULATOR_scaled64)
    if (is_nan(value.kind)) value.kind = NAN32;
#endif
    return value;
}

// For the whole group. Publishes the tile's total, and returns the total of all earlier tiles.
Acc total_before(uint tile, Acc total) {
    if (THREAD == 0u) publish(tile, TOTAL, total);
    Carry carry;
    for (uint first = find_carry(tile, carry); first < tile; first += WINDOW) {
        uint taken = min(tile - first, WINDOW);
        bool waiting = THREAD < taken;
        Acc earlier = IDENTITY;
        while (true) {  // Each turn settles a tile, while the other late ones may yet arrive.
            for (uint poll = 0u; poll < POLLS && waiting; poll++) {
                waiting = !try_to_read(first + THREAD, TOTAL, earlier);
            }
            int late = findLSB(from_any(waiting ? 1u << THREAD : 0u));
            if (late < 0) break;
            Acc worked_out = total_of(first + late);
            if (THREAD == late) {
                earlier = worked_out;
                waiting = false;
                publish(first + THREAD, TOTAL, earlier);
            }
        }
        if (THREAD < taken) window[THREAD] = earlier;
        barrier();
        for (uint k = 0u; k < taken; k++) carry = past(carry, first + k, window[k]);
    }
    if (THREAD == 0u) {
        Carry next = past(carry, tile, total);
        publish(tile, RUNS, next.runs);
        publish(tile, SINCE, next.since);
    }
    return with_one_nan(combine(carry.runs, carry.since));
}
