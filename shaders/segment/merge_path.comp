// A segment reduction of a flat array, whose cost does not depend on the segments' lengths.

#ifdef REDUCE_TILES
#define TILE (THREADS * ITEMS)
#define ROUNDS (ITEMS / 4)
#endif
#include "segment/fold.glsl"
#include "segment/merge_tile.glsl"
#include "shared/segmented.glsl"

#ifdef REDUCE_TILES
shared uint last_rows[TILE / 32];  // A bit for each row that is the last of a segment.
// At a last row, the aggregate of its segment's rows in this tile.
shared Acc totals[TILE];

void main() {
    if (GROUP >= groups) return;
    Tile tile = read_tile(GROUP);
    uint origin = tile.first_row & ~3u;

    // Past the end, this loads the last quad again: a GPU waits for each load that is inside a
    // branch.
    Acc values[ROUNDS][4];
    uint last_quad = max(tile.end_row, 1u) - 1u & ~3u;
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        load_patch(min(origin + slot_of(r) * 4u, last_quad), 0u, values[r]);
    }
    UNROLL for (uint i = 0u; i < ITEMS; i++) {
        uint row = origin + slot_of(i / 4u) * 4u + i % 4u;
        bool inside = row - tile.first_row < tile.end_row - tile.first_row;
        values[i / 4u][i % 4u] = inside ? values[i / 4u][i % 4u] : identity();
    }

    if (THREAD < TILE / 32) last_rows[THREAD] = 0u;
    barrier();
    for (uint s = tile.first_segment + THREAD; s < tile.end_segment; s += THREADS) {
        uint end = offset_at(s + 1u), last = end - 1u - origin;
        if (end > tile.first_row) atomicOr(last_rows[last / 32u], 1u << last % 32u);
    }
    barrier();

    uint tail_flags[ROUNDS];
    Segmented quads[ROUNDS];
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        uint slot = slot_of(r) * 4u;
        tail_flags[r] = last_rows[slot / 32u] >> slot % 32u & 15u;
        Acc total = identity();
        UNROLL for (uint k = 0u; k < 4u; k++) {
            total = (tail_flags[r] >> k & 1u) != 0u ? identity() : combine(total, values[r][k]);
        }
        quads[r] = Segmented(tail_flags[r] != 0u, total);
    }
    Segmented whole = scan_rounds(quads);
    if (THREAD == 0u) carries[GROUP] = whole.aggregate;
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        Acc total = quads[r].aggregate;
        UNROLL for (uint k = 0u; k < 4u; k++) {
            total = combine(total, values[r][k]);
            if ((tail_flags[r] >> k & 1u) != 0u) {
                totals[slot_of(r) * 4u + k] = total;
                total = identity();
            }
        }
    }
    barrier();

    for (uint s = tile.first_segment + THREAD; s < tile.end_segment; s += THREADS) {
        uint begin = offset_at(s), end = offset_at(s + 1u);
        Acc total = identity();
        if (end > max(begin, tile.first_row)) total = totals[end - 1u - origin];
        if (s == tile.first_segment) first_parts[GROUP] = total;
        else store(s, 0u, total, end - begin);
    }
}
#endif

#ifdef JOIN_TILES
// A thread for each tile.
void main() {
    if (GROUP >= groups) return;
    uint tiles = tile_count(), first_tile = GROUP * THREADS, tile = first_tile + THREAD;

    // One segment at most ends among this group's tiles and begins before them.
    uint open = splits[first_tile];
    Acc own = identity();
    if (splits[min(first_tile + THREADS, tiles)] > open) {
        uint opening_tile = min((offset_at(open) + open) / TILE_ITEMS, first_tile);
        FOLD_PART(own, carries_get, opening_tile, first_tile, THREAD, THREADS)
    }
    Segmented before;
    Segmented earlier = scan_threads(Segmented(false, own), before);
    barrier();

    Segmented carry = ITEM_IDENTITY;
    if (tile < tiles) carry = Segmented(splits[tile + 1u] > splits[tile], carries[tile]);
    scan_threads(carry, before);
    if (carry.has_head) {
        uint segment = splits[tile];
        Acc total = combine(combine(earlier, before).aggregate, first_parts[tile]);
        store(segment, 0u, total, length_of(segment));
    }
}
#endif
