// Scans in which a group takes a tile. In each round, neighbouring threads take neighbouring
// quads, so loads and stores coalesce.

#include "operators.glsl"
#include "scan_quad.glsl"

#define TILE (THREADS * ITEMS)
#define ROUNDS (ITEMS / 4)
#define Link Acc
#define NO_LINK IDENTITY
#include "group.glsl"

uint first_of(uint tile, uint r) { return tile * TILE + (r * THREADS + THREAD) * 4u; }

#if !defined(REDUCE_TILES) && !defined(ADD_BASES)
// A thread's part of a tile: each quad's own prefixes, and the total of the quads before it.
struct Part { Acc prefixes[ROUNDS][4], before[ROUNDS]; };

// Returns the tile's total.
Acc load_tile(uint tile, out Part part) {
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        part.prefixes[r] = Acc[4](IDENTITY, IDENTITY, IDENTITY, IDENTITY);
        if (first_of(tile, r) < count) load_prefixes(first_of(tile, r), part.prefixes[r]);
        part.before[r] = part.prefixes[r][3];
    }
    return scan_rounds(part.before);
}

void store_tile(uint tile, Acc base, Part part) {
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        if (first_of(tile, r) < count) {
            store_prefixes(first_of(tile, r), combine(base, part.before[r]), part.prefixes[r]);
        }
    }
}

Acc scan_tile(uint tile, Acc base) {
    Part part;
    Acc total = load_tile(tile, part);
    store_tile(tile, base, part);
    return total;
}
#endif

#ifdef DECOUPLED_FALLBACK
Acc total_of(uint tile) {
    Part unused;
    return load_tile(tile, unused);
}

#include "fallback.glsl"

void main() {
    uint tile = take_ticket();
    if (tile >= ceil_div(count, TILE)) return;
    Part part;
    Acc total = load_tile(tile, part);
    store_tile(tile, total_before(tile, total), part);
}
#endif

#ifdef SCAN_BLOCK
void main() {
    Acc base = IDENTITY;
    for (uint tile = 0u; tile < ceil_div(count, TILE); tile++) {
        base = combine(base, scan_tile(tile, base));
    }
}
#endif

#ifdef REDUCE_TILES
void main() {
    if (GROUP >= ceil_div(count, TILE)) return;
    Acc own = IDENTITY, prefixes[4], before;
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        if (first_of(GROUP, r) < count) {
            load_prefixes(first_of(GROUP, r), prefixes);
            own = combine(own, prefixes[3]);
        }
    }
    Acc total = scan_threads(own, before);
    if (THREAD == 0u) totals[GROUP] = total;
}
#endif

#ifdef SCAN_FROM_BASES
void main() {
    if (GROUP >= ceil_div(count, TILE)) return;
    scan_tile(GROUP, bases[GROUP]);
}
#endif

#ifdef SCAN_EACH_TILE
void main() {
    if (GROUP >= ceil_div(count, TILE)) return;
    Acc total = scan_tile(GROUP, IDENTITY);
    if (THREAD == 0u) totals[GROUP] = total;
}
#endif

#ifdef ADD_BASES
void main() {
    if (GROUP >= ceil_div(count, TILE)) return;
    Acc base = bases[GROUP], sums[4];
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        uint first = first_of(GROUP, r);
        if (first < count) {
            y_Quad quad = y[first / 4u];
            UNROLL for (uint k = 0u; k < 4u; k++) sums[k] = combine(base, widen(y_lane(quad, k)));
            y[first / 4u] = y_pack(sums[0], sums[1], sums[2], sums[3]);
        }
    }
}
#endif
