// One pass of a stable radix sort, in which a group takes a tile. Neighbouring threads take
// neighbouring slots of it, so loads and stores coalesce.

#include "sort/radix_key.glsl"

#define TILE (THREADS * ITEMS)
#define EACH_ITEM UNROLL for (uint i = 0u; i < ITEMS; i++)
#define SLOT (i * THREADS + THREAD)

#ifdef COUNT_DIGITS
shared uint histogram[BINS];

void main() {
    uint tiles = ceil_div(count, TILE), origin = GROUP * TILE;
    if (GROUP >= tiles || SKIPPED) return;
    for (uint bin = THREAD; bin < BINS; bin += THREADS) histogram[bin] = 0u;
    barrier();
    EACH_ITEM {
        uint digit = digit_of(x_get(min(origin + SLOT, count - 1u)));
        atomicAdd(histogram[digit], uint(origin + SLOT < count));
    }
    barrier();
    for (uint bin = THREAD; bin < BINS; bin += THREADS) {
        counts[bin * tiles + GROUP] = histogram[bin];
    }
}
#endif

#ifdef SCATTER
#define ROUNDS 8
#include "shared/group.glsl"

shared uint tile[TILE];
shared uint distances[BINS];  // From a slot of the sorted tile to its place in y.

// A thread has sixteen counters. Those of n and n + 8 are the halves of one word.
#define COUNTERS(n) tile[(n) % ROUNDS * THREADS + THREAD]
#define HALF(n) ((n) / ROUNDS * 16u)
#define COUNTER(n) (COUNTERS(n) >> HALF(n) & 0xffffu)

// Sorts the tile's words stably by four bits. In between, it holds the threads' counters.
void sort_tile(uint low_bit) {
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

uint sources[ITEMS];  // For each of this thread's slots, the one that moves to it.

void permute(inout uint words[ITEMS]) {
    barrier();
    EACH_ITEM tile[SLOT] = words[i];
    barrier();
    EACH_ITEM words[i] = tile[sources[i]];
}

void permute(inout uvec2 pairs[ITEMS]) {
    UNROLL for (uint part = 0u; part < 2u; part++) {
        uint words[ITEMS];
        EACH_ITEM words[i] = pairs[i][part];
        permute(words);
        EACH_ITEM pairs[i][part] = words[i];
    }
}

// The tile is sorted in shared memory first, so that each digit's keys are stored as one run.
void main() {
    uint tiles = ceil_div(count, TILE), origin = GROUP * TILE;
    if (GROUP >= tiles || SKIPPED) return;
    uint filled = min(TILE, count - origin);
    Key keys[ITEMS];
    EACH_ITEM keys[i] = x_get(origin + min(SLOT, filled - 1u));
    EACH_ITEM tile[SLOT] = SLOT * BINS + (SLOT < filled ? digit_of(keys[i]) : BINS - 1u);
    barrier();
    [[dont_unroll]] for (uint low_bit = 0u; low_bit < 8u; low_bit += 4u) sort_tile(low_bit);

    uint digits[ITEMS], places[ITEMS];
    EACH_ITEM {
        uint word = tile[SLOT];
        sources[i] = word / BINS;
        digits[i] = word % BINS;
        if (SLOT == 0u || tile[max(SLOT, 1u) - 1u] % BINS != digits[i]) {
            distances[digits[i]] = prefixes[digits[i] * tiles + GROUP] - SLOT;
        }
    }
    barrier();
    EACH_ITEM places[i] = distances[digits[i]] + SLOT;

#ifdef HAS_y
    permute(keys);
    EACH_ITEM if (SLOT < filled) y_set(places[i], keys[i]);
#endif
#ifdef STORE_INDEX
    uint indices[ITEMS];
#ifdef HAS_x_indices
    EACH_ITEM indices[i] = x_indices[origin + min(SLOT, filled - 1u)];
    permute(indices);
#else
    EACH_ITEM indices[i] = origin + sources[i];
#endif
    EACH_ITEM if (SLOT < filled) STORE_INDEX(places[i], indices[i]);
#endif
}
#endif
