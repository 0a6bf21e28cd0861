// Scans in which a group takes a tile. In each round, neighbouring threads take neighbouring
// quads, so loads and stores coalesce.

#define TILE (THREADS * ITEMS)
#define ROUNDS (ITEMS / 4)
#include "scan/quad.glsl"
#include "shared/group.glsl"

uint first_of(uint tile, uint r) { return tile * TILE + slot_of(r) * 4u; }

// Past the end, this loads the last quad again: a GPU waits for each load that is inside a branch.
void load_quad(uint tile, uint r, out Acc quad[4]) {
    load_prefixes(min(first_of(tile, r), count - 1u & ~3u), quad);
}

// A thread's part of a tile: each quad's own prefixes, and the prefix of the quads before it.
struct Part { Acc quads[ROUNDS][4], before[ROUNDS]; };

// Returns the tile's aggregate.
Acc load_tile(uint tile, out Part part) {
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        load_quad(tile, r, part.quads[r]);
        part.before[r] = part.quads[r][3];
    }
    return scan_rounds(part.before);
}

Acc aggregate_of(uint tile) {
    Part unused;
    return load_tile(tile, unused);
}

#if !defined(REDUCE_TILES) && !defined(ADD_PREFIXES)
void store_tile(uint tile, Acc prefix, Part part) {
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        if (first_of(tile, r) < count) {
            store_prefixes(first_of(tile, r), combine(prefix, part.before[r]), part.quads[r]);
        }
    }
}

Acc scan_tile(uint tile, Acc prefix) {
    Part part;
    Acc aggregate = load_tile(tile, part);
    store_tile(tile, prefix, part);
    return aggregate;
}
#endif

#ifdef DECOUPLED_FALLBACK
#include "scan/fallback.glsl"

void main() {
    uint tile = take_ticket();
    if (tile >= groups) return;
    Part part;
    Acc aggregate = load_tile(tile, part);
    store_tile(tile, prefix_of(tile, aggregate), part);
}
#endif

#ifdef SCAN_BLOCK
void main() {
    Acc prefix = identity();
    for (uint tile = 0u; tile < ceil_div(count, TILE); tile++) {
        prefix = combine(prefix, scan_tile(tile, prefix));
    }
}
#endif

#ifdef REDUCE_TILES
void main() {
    if (GROUP >= groups) return;
#if COMMUTATIVE
    // A thread's quads are not neighbours, but here it may combine them first, which is cheaper.
    Acc own = identity(), quad[4], unused;
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        load_quad(GROUP, r, quad);
        own = combine(own, quad[3]);
    }
    Acc aggregate = scan_threads(own, unused);
#else
    Acc aggregate = aggregate_of(GROUP);
#endif
    if (THREAD == 0u) aggregates[GROUP] = aggregate;
}
#endif

#ifdef SCAN_FROM_PREFIXES
void main() {
    if (GROUP >= groups) return;
    scan_tile(GROUP, prefixes[GROUP]);
}
#endif

#ifdef SCAN_EACH_TILE
void main() {
    if (GROUP >= groups) return;
    Acc aggregate = scan_tile(GROUP, identity());
    if (THREAD == 0u) aggregates[GROUP] = aggregate;
}
#endif

#ifdef ADD_PREFIXES
void main() {
    if (GROUP >= groups) return;
    Acc prefix = prefixes[GROUP], quad[4];
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        uint first = first_of(GROUP, r);
        if (first < count) {
            load_patch(first, 0u, quad);
            UNROLL for (uint k = 0u; k < 4u; k++) quad[k] = combine(prefix, quad[k]);
            store_patch(first, 0u, quad);
        }
    }
}
#endif
