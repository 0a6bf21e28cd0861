// A stable radix sort, in which a group takes a tile. COUNT_DIGITS and SCATTER make one pass.
// SORT_TILE runs every pass, on an input that fits one tile, or with IN_LINES, on lines that each
// fit one.

#include "sort/radix_key.glsl"

#define TILE (THREADS * ITEMS)
#define EACH_ITEM UNROLL for (uint i = 0u; i < ITEMS; i++)
#define EACH_BIN UNROLL for (uint k = 0u, bin = THREAD; k < BINS / THREADS; k++, bin += THREADS)
#define SLOT (i * THREADS + THREAD)  // Neighbouring threads take neighbours, so accesses coalesce.

#ifdef COUNT_DIGITS
shared uint histogram[BINS];

void main() {
    uint tiles = ceil_div(count, TILE), origin = GROUP * TILE;
    if (GROUP >= tiles || SKIPPED) return;
    EACH_BIN histogram[bin] = 0u;
    barrier();
    Digit digit = digit_for(pass);
    Key keys[ITEMS];
    EACH_ITEM keys[i] = x_get(min(origin + SLOT, count - 1u));
    EACH_ITEM atomicAdd(histogram[digit_of(keys[i], digit)], uint(origin + SLOT < count));
    barrier();
    EACH_BIN counts[bin * tiles + GROUP] = histogram[bin];
}
#else

// For each digit, the position in y of the tile's first key with that digit. Ranking subtracts that
// key's slot, so that adding any such key's slot then gives its position in y.
shared uint distances[BINS];

#define ROUNDS 8  // The words of counters that a thread of rank_by_counters.glsl has.
#include "shared/group.glsl"

// Both of the files below define: `tile`, a word of shared memory for each slot; OWN_SLOT, the slot
// of a thread's item i; and `rank`, which turns each item's digit into its slot in the sorted tile.
#ifdef FEWEST_LANES
#include "sort/rank_by_ballots.glsl"
#else
#include "sort/rank_by_counters.glsl"
#endif

// The empty slots of a partial tile get the last digit, and so are sorted to its end.
void rank_digits(inout uint slots[ITEMS], uint filled) {
    EACH_ITEM slots[i] |= OWN_SLOT < filled ? 0u : BINS - 1u;
    rank(slots);
}

// The slot that a thread reads after a move. SCATTER stores next, so it reads in the order that
// coalesces. SORT_TILE ranks again, so it reads in the order that ranking needs.
#ifdef SCATTER
#define NEXT_SLOT SLOT
#else
#define NEXT_SLOT OWN_SLOT
#endif

void move(inout uint words[ITEMS], uint slots[ITEMS]) {
    barrier();
    EACH_ITEM tile[slots[i]] = words[i];
    barrier();
    EACH_ITEM words[i] = tile[NEXT_SLOT];
}

void move(inout uvec2 pairs[ITEMS], uint slots[ITEMS]) {
    UNROLL for (uint part = 0u; part < 2u; part++) {
        uint words[ITEMS];
        EACH_ITEM words[i] = pairs[i][part];
        move(words, slots);
        EACH_ITEM pairs[i][part] = words[i];
    }
}
#endif

#ifdef SCATTER
// The tile is sorted in shared memory first, so that each digit's keys are stored as one run.
void main() {
    uint tiles = ceil_div(count, TILE), origin = GROUP * TILE;
    if (GROUP >= tiles || SKIPPED) return;
    uint filled = min(TILE, count - origin), slots[ITEMS], places[ITEMS];
    Digit digit = digit_for(pass);
    Key keys[ITEMS];
    EACH_ITEM keys[i] = x_get(origin + min(OWN_SLOT, filled - 1u));
    EACH_BIN distances[bin] = prefixes[bin * tiles + GROUP];
    EACH_ITEM slots[i] = digit_of(keys[i], digit);
    rank_digits(slots, filled);
    move(keys, slots);
    EACH_ITEM {
        places[i] = distances[digit_of(keys[i], digit)] + SLOT;
#ifdef HAS_y
        if (SLOT < filled) y_set(places[i], keys[i]);
#endif
    }
#ifdef STORE_INDEX
    uint indices[ITEMS];
#ifdef HAS_x_indices
    EACH_ITEM indices[i] = x_indices[origin + min(OWN_SLOT, filled - 1u)];
#else
    EACH_ITEM indices[i] = origin + OWN_SLOT;
#endif
    move(indices, slots);
    EACH_ITEM if (SLOT < filled) STORE_INDEX(places[i], indices[i]);
#endif
}
#endif

#ifdef SORT_TILE
// A tile has `span` elements. If those are several lines, more passes then sort by the line.
void main() {
    if (GROUP >= groups || SKIPPED) return;
    uint origin = GROUP * span, filled = min(span, count - origin), slots[ITEMS], indices[ITEMS];
    uint all_passes = passes + IN_LINES * (uint(filled > rows) + uint(filled > rows * BINS));
    Key keys[ITEMS];
    EACH_ITEM keys[i] = x_get(origin + min(OWN_SLOT, filled - 1u));
    EACH_ITEM indices[i] = OWN_SLOT;
    [[dont_unroll]] for (uint pass = 0u; pass < all_passes; pass++) {
        if (IN_LINES == 0 || pass < passes) {
            Digit digit = digit_for(pass);
            EACH_ITEM slots[i] = digit_of(keys[i], digit);
        } else {
            EACH_ITEM slots[i] = (indices[i] / rows >> 8u * (pass - passes)) % BINS;
        }
        rank_digits(slots, filled);
        move(keys, slots);
#if defined(STORE_INDEX) || IN_LINES
        move(indices, slots);
#endif
        barrier();
    }
    EACH_ITEM if (OWN_SLOT < filled) {
#ifdef HAS_y
        y_set(origin + OWN_SLOT, keys[i]);
#endif
#ifdef STORE_INDEX
        STORE_INDEX(origin + OWN_SLOT, IN_LINES != 0 ? indices[i] % rows : indices[i]);
#endif
    }
}
#endif
