// Ranks a tile in shared memory alone, by sorting its digits in two passes of four bits.

#define OWN_SLOT SLOT

shared uint tile[TILE];

// A thread has sixteen counters. Those of n and n + 8 are the halves of one word.
#define COUNTERS(n) tile[(n) % ROUNDS * THREADS + THREAD]
#define HALF(n) ((n) / ROUNDS * 16u)
#define COUNTER(n) (COUNTERS(n) >> HALF(n) & 0xffffu)

// Sorts the tile's words stably by four bits. While the words are in registers, `tile` holds the
// threads' counters.
void sort_words(uint low_bit) {
    uint words[ITEMS], ranks[ITEMS], packed[ROUNDS];
    EACH_ITEM words[i] = tile[THREAD * ITEMS + i];
    barrier();
    UNROLL for (uint r = 0u; r < ROUNDS; r++) COUNTERS(r) = 0u;
    EACH_ITEM {
        uint nibble = words[i] >> low_bit & 15u, both = COUNTERS(nibble);
        ranks[i] = both >> HALF(nibble) & 0xffffu;
        COUNTERS(nibble) = both + (1u << HALF(nibble));
    }
    UNROLL for (uint r = 0u; r < ROUNDS; r++) packed[r] = COUNTERS(r);
    uint after_low_halves = scan_rounds(packed) << 16;
    UNROLL for (uint r = 0u; r < ROUNDS; r++) COUNTERS(r) = packed[r] + after_low_halves;
    EACH_ITEM ranks[i] += COUNTER(words[i] >> low_bit & 15u);
    barrier();
    EACH_ITEM tile[ranks[i]] = words[i];
    barrier();
}

void rank(inout uint slots[ITEMS]) {
    EACH_ITEM tile[SLOT] = SLOT * BINS + slots[i];
    barrier();
    [[dont_unroll]] for (uint low_bit = 0u; low_bit < 8u; low_bit += 4u) sort_words(low_bit);
    EACH_ITEM {
        uint digit = tile[SLOT] % BINS;
        if (SLOT == 0u || tile[max(SLOT, 1u) - 1u] % BINS != digit) distances[digit] -= SLOT;
        // The original slot of the key that sorts to this one. The next lines invert that
        // permutation.
        slots[i] = tile[SLOT] / BINS;
    }
    barrier();
    EACH_ITEM tile[slots[i]] = SLOT;
    barrier();
    EACH_ITEM slots[i] = tile[SLOT];
}
