// A segment reduction of a flat array, whose cost does not depend on the segments' lengths.

#include "operators.glsl"
#include "merge_tile.glsl"
#include "link.glsl"

#ifdef REDUCE_TILES
#define TILE (THREADS * ITEMS)
#define ROUNDS (ITEMS / 4)
#include "group.glsl"

shared uint last_rows[TILE / 32];  // A bit for each row that is the last of a segment.
shared Acc sums[TILE];             // At such a row, the total of the segment's rows in this tile.

void main() {
    if (GROUP >= tile_count()) return;
    Tile tile = read_tile(GROUP);
    uint origin = tile.first_row & ~3u;

    Acc values[ROUNDS][4];
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        uint first = origin + (r * THREADS + THREAD) * 4u;
        values[r] = Acc[4](IDENTITY, IDENTITY, IDENTITY, IDENTITY);
        if (first < tile.end_row) {
            x_Quad quad = x[first / 4u];
            UNROLL for (uint k = 0u; k < 4u; k++) {
                bool inside = first + k >= tile.first_row && first + k < tile.end_row;
                values[r][k] = inside ? widen(x_lane(quad, k)) : IDENTITY;
            }
        }
    }

    if (THREAD < TILE / 32) last_rows[THREAD] = 0u;
    barrier();
    for (uint s = tile.first_segment + THREAD; s < tile.end_segment; s += THREADS) {
        uint end = offset_at(s + 1u), last = end - 1u - origin;
        if (end > tile.first_row) atomicOr(last_rows[last / 32u], 1u << last % 32u);
    }
    barrier();

    uint marks[ROUNDS];
    Link links[ROUNDS];
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        uint slot = (r * THREADS + THREAD) * 4u;
        marks[r] = last_rows[slot / 32u] >> slot % 32u & 15u;
        Acc total = IDENTITY;
        UNROLL for (uint k = 0u; k < 4u; k++) {
            total = (marks[r] >> k & 1u) != 0u ? IDENTITY : combine(total, values[r][k]);
        }
        links[r] = Link(marks[r] != 0u, total);
    }
    Link whole = scan_rounds(links);
    if (THREAD == 0u) tails[GROUP] = whole.total;
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        Acc total = links[r].total;
        UNROLL for (uint k = 0u; k < 4u; k++) {
            total = combine(total, values[r][k]);
            if ((marks[r] >> k & 1u) != 0u) {
                sums[(r * THREADS + THREAD) * 4u + k] = total;
                total = IDENTITY;
            }
        }
    }
    barrier();

    for (uint s = tile.first_segment + THREAD; s < tile.end_segment; s += THREADS) {
        uint end = offset_at(s + 1u);
        Acc total = IDENTITY;
        if (end > max(offset_at(s), tile.first_row)) total = sums[end - 1u - origin];
        if (s == tile.first_segment) heads[GROUP] = total;
        else y_set(s, y_cast(total));
    }
}
#endif

#ifdef JOIN_TILES
#include "group.glsl"

// A thread for each tile.
void main() {
    uint tiles = tile_count();
    if (GROUP >= ceil_div(tiles, THREADS)) return;
    uint first_tile = GROUP * THREADS, tile = first_tile + THREAD;

    // One segment at most ends among this group's tiles and begins before them.
    uint open = splits[first_tile];
    Acc own = IDENTITY;
    if (splits[min(first_tile + THREADS, tiles)] > open) {
        uint opening_tile = (offset_at(open) + open) / SHARE;
        FOLD(own, tails_get, opening_tile + THREAD, first_tile, THREADS)
    }
    Link before;
    Link earlier = scan_threads(Link(false, own), before);
    barrier();

    Link link = NO_LINK;
    if (tile < tiles) link = Link(splits[tile + 1u] > splits[tile], tails[tile]);
    scan_threads(link, before);
    if (link.restarts) {
        uint segment = splits[tile];
        Acc total = combine(combine(earlier, before).total, heads[tile]);
        y_set(segment, y_cast(total));
    }
}
#endif
