// A segment reduction down the columns of [rows, width], whose cost does not depend on the
// segments' lengths. A segmented scan of the tails comes between the two stages here.

#include "operators.glsl"

#ifdef REDUCE_TILES
#include "merge_tile.glsl"
#define IN_ORDER(k, count) (k)
#include "tile.glsl"

shared uint first_rows[TILE_ROWS / 32 + 2];  // A bit for each row that follows a segment's end.

void main() {
    uint across = ceil_div(width, COLUMNS);
    uint index = GROUP / across, column = GROUP % across * COLUMNS + OWN_COLUMN;
    if (index >= tile_count()) return;
    Tile tile = read_tile(index);
    uint origin = tile.first_row;
    load_tile(origin, origin, tile.end_row, column);

    if (THREAD < TILE_ROWS / 32 + 2) first_rows[THREAD] = 0u;
    barrier();
    for (uint s = tile.first_segment + THREAD; s < tile.end_segment; s += THREADS) {
        uint end = offset_at(s + 1u), place = end - origin;
        if (end > origin) atomicOr(first_rows[place / 32u], 1u << place % 32u);
    }
    barrier();
    uint word = strand_start() / 32u, bit = strand_start() % 32u;
    scan_tile(first_rows[word] >> bit | first_rows[word + 1u] << 1 << 31u - bit, IDENTITY, false);

    if (column >= width) return;
    if (THREAD == 0u && column == 0u) restarts[index] = uint(tile.end_segment > tile.first_segment);
    for (uint s = tile.first_segment + THREAD / COLUMNS; s <= tile.end_segment; s += STRANDS) {
        uint end = s < tile.end_segment ? offset_at(s + 1u) : tile.end_row;
        Acc total = IDENTITY;
        if (end > max(offset_at(s), origin)) total = cells[end - 1u - origin][OWN_COLUMN];
        if (s == tile.end_segment) tails[index * width + column] = total;
        else if (s == tile.first_segment) heads[index * width + column] = total;
        else y_set(s * width + column, y_cast(total));
    }
}
#endif

#ifdef JOIN_TILES
// A thread for each column of each tile.
void main() {
    uint at = GROUP * THREADS + THREAD, tile = at / width, column = at - tile * width;
    if (tile >= tiles || splits[tile + 1u] == splits[tile]) return;
    Acc total = heads[at];
    if (tile > 0u) total = combine(carries[at - width], total);
    y_set(splits[tile] * width + column, y_cast(total));
}
#endif
