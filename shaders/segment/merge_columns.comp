// A segment reduction down the columns of [rows, width], whose cost does not depend on the
// segments' lengths. Between the two stages here, a segmented scan turns `carries` into `prefixes`.

#include "segment/merge_tile.glsl"

#ifdef REDUCE_TILES
#define IN_ORDER(k, count) (k)
#include "shared/column_tile.glsl"

shared uint head_flags[TILE_ROWS / 32 + 2];  // A bit for each row that follows a segment's end.

void main() {
    uint across = ceil_div(width, COLUMNS);
    uint index = GROUP / across, first_column = GROUP % across * COLUMNS;
    if (index >= tile_count()) return;
    Tile tile = read_tile(index);
    uint origin = tile.first_row;
    load_tile(origin, origin, tile.end_row, first_column);

    if (THREAD < TILE_ROWS / 32 + 2) head_flags[THREAD] = 0u;
    barrier();
    for (uint s = tile.first_segment + THREAD; s < tile.end_segment; s += THREADS) {
        uint end = offset_at(s + 1u), place = end - origin;
        if (end > origin) atomicOr(head_flags[place / 32u], 1u << place % 32u);
    }
    barrier();
    uint word = first_own_row() / 32u, bit = first_own_row() % 32u;
    uint heads = head_flags[word] >> bit | head_flags[word + 1u] << 1 << 31u - bit;
    scan_tile(heads, identity(), false, identity(), false);

    const uint VECTORS = COLUMNS / STORED;  // In a row of the tile.
    uint across_tile = THREAD % VECTORS * STORED, column = first_column + across_tile;
    if (column >= width) return;
    if (THREAD == 0u && column == 0u) {
        tile_heads[index] = uint(tile.end_segment > tile.first_segment);
    }
    uint own = tile.first_segment + THREAD / VECTORS;
    for (uint s = own; s <= tile.end_segment; s += THREADS / VECTORS) {
        uint begin = offset_at(s), end = s < tile.end_segment ? offset_at(s + 1u) : tile.end_row;
        Acc totals[STORED];
        UNROLL for (uint k = 0u; k < STORED; k++) {
            totals[k] = identity();
            if (end > max(begin, origin)) totals[k] = CELL(end - 1u - origin, across_tile + k);
            if (s == tile.end_segment) carries[index * width + column + k] = totals[k];
            else if (s == tile.first_segment) first_parts[index * width + column + k] = totals[k];
        }
        if (s > tile.first_segment && s < tile.end_segment) {
            store_patch(s, column, totals, end - begin);
        }
    }
}
#endif

#ifdef JOIN_TILES
// A thread for each column of each tile.
void main() {
    uint at = GROUP * THREADS + THREAD, tile = at / width, column = at - tile * width;
    if (tile >= tile_count() || splits[tile + 1u] == splits[tile]) return;
    Acc total = first_parts[at];
    if (tile > 0u) total = combine(prefixes[at - width], total);
    store(splits[tile], column, total, length_of(splits[tile]));
}
#endif
