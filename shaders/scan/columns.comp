// Segmented scans down the columns of [rows, width], in which a group takes a tile.

#include "scan/head_flags.glsl"
#include "shared/column_tile.glsl"

void main() {
    uint across = ceil_div(width, COLUMNS), tiles = ceil_div(rows, TILE_ROWS);
    uint tile = GROUP / across, column = GROUP % across * COLUMNS + OWN_COLUMN;
    if (tile >= tiles) return;
    uint origin = tile * TILE_ROWS, begin = origin, end = min(origin + TILE_ROWS, rows);
#ifdef REDUCE_TILES
    keep_rows_that_carry(begin, end);
#endif
    load_tile(origin, begin, end, column);
    uint heads = heads_from(origin + first_own_row());
    barrier();

#ifdef REDUCE_TILES
    Segmented earlier;
    Segmented whole = scan_threads(reduce_own_rows(heads), earlier);
    if (THREAD < COLUMNS && column < width) aggregates[tile * width + column] = whole.aggregate;
    if (THREAD == 0u && column == 0u) tile_heads[tile] = uint(whole.has_head);
#else
    Acc prefix = identity();
#ifdef prefixes_get
    uint previous = REVERSE != 0 ? tile + 1u : tile - 1u;
    if (previous < tiles && column < width) prefix = prefixes[previous * width + column];
#endif
    scan_tile(heads, prefix, exclusive != 0u);
    if (column >= width) return;
    for (uint place = THREAD / COLUMNS; origin + place < end; place += THREADS_PER_COLUMN) {
        store(origin + place, column, cells[place][OWN_COLUMN]);
    }
#endif
}
