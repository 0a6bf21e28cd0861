// Scans in which a group takes a tile. In each round, neighbouring threads take neighbouring
// quads, so loads and stores coalesce.

#define TILE (THREADS * ITEMS)
#define ROUNDS (ITEMS / 4)
#include "scan/quad.glsl"
#include "shared/group.glsl"

uint first_of(uint tile, uint r) { return tile * TILE + slot_of(r) * 4u; }

// Loads a quad, and scans it. Past the end, it loads the last quad again, as a GPU waits for each
// load that is inside a branch. That garbage reaches only the padding and the last aggregate. But a
// monotone scan settles its prefixes against later ones, and so replaces it with the identity.
void load_quad(uint tile, uint r, out Acc quad[4]) {
    uint first = first_of(tile, r);
    load_patch(min(first, count - 1u & ~3u), 0u, quad);
#if MONOTONE
    UNROLL for (uint k = 0u; k < 4u; k++) quad[k] = first + k < count ? quad[k] : identity();
#endif
    UNROLL for (uint k = 1u; k < 4u; k++) quad[k] = combine(quad[k - 1u], quad[k]);
}

// A thread's share of a tile. `starts` has the prefix before each quad, counted from the tile's
// start. `quads` has the prefixes within each quad: counted from the tile's start in a monotone
// scan, and otherwise from the quad's, which saves a combine each.
struct Share { Acc quads[ROUNDS][4], starts[ROUNDS]; };

// Returns the tile's aggregate.
Acc load_tile(uint tile, out Share share) {
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        load_quad(tile, r, share.quads[r]);
        share.starts[r] = share.quads[r][3];
    }
    Acc ends[ROUNDS], aggregate = scan_rounds(share.starts, ends);
#if MONOTONE
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        Part quad = Part(share.starts[r], share.quads[r][3], ends[r]);
        UNROLL for (uint k = 0u; k < 3u; k++) share.quads[r][k] = prefix_at(quad, share.quads[r][k]);
        share.quads[r][3] = quad.end;
    }
#endif
    return aggregate;
}

Acc aggregate_of(uint tile) {
    Share unused;
    return load_tile(tile, unused);
}

#ifndef REDUCE_TILES
void store_tile(uint tile, Part whole, Share share) {
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        if (first_of(tile, r) < count) {
            Acc quad[4] = share.quads[r], before = prefix_at(whole, share.starts[r]);
            UNROLL for (uint k = 0u; k < 4u; k++) {
                quad[k] = MONOTONE != 0 ? prefix_at(whole, quad[k]) : combine(before, quad[k]);
            }
            store_prefixes(first_of(tile, r), before, quad);
        }
    }
}

// Scans a tile from the prefix `start`, and returns the prefix after it.
Acc scan_tile(uint tile, Acc start) {
    Share share;
    Part whole = part_from(start, load_tile(tile, share));
    store_tile(tile, whole, share);
    return whole.end;
}
#endif

#ifdef DECOUPLED_FALLBACK
#include "scan/fallback.glsl"

void main() {
    uint tile = take_ticket();
    if (tile >= groups) return;
    Share share;
    Acc aggregate = load_tile(tile, share);
    store_tile(tile, look_back(tile, aggregate), share);
}
#endif

#ifdef SCAN_BLOCK
void main() {
    Acc prefix = identity();
    for (uint tile = 0u; tile < ceil_div(count, TILE); tile++) prefix = scan_tile(tile, prefix);
}
#endif

#ifdef REDUCE_TILES
void main() {
    if (GROUP >= groups) return;
#if COMMUTATIVE && !MONOTONE
    // A thread's quads are not neighbours, but the operator commutes, so the thread can combine
    // them first, which is cheaper.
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
    Share share;
    Acc aggregate = load_tile(GROUP, share);
    store_tile(GROUP, among_tiles(GROUP, aggregate), share);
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
    Part whole = among_tiles(GROUP, aggregates[GROUP]);
    Acc quad[4];
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        uint first = first_of(GROUP, r);
        if (first < count) {
            load_patch(first, 0u, quad);
            UNROLL for (uint k = 0u; k < 4u; k++) quad[k] = prefix_at(whole, quad[k]);
            store_patch(first, 0u, quad);
        }
    }
}
#endif
