// Segmented scans down the columns of [rows, width], in which a group takes a tile.

#include "operators.glsl"
#include "heads.glsl"
#include "tile.glsl"

void main() {
    uint across = ceil_div(width, COLUMNS), tiles = ceil_div(rows, TILE_ROWS);
    uint tile = GROUP / across, column = GROUP % across * COLUMNS + OWN_COLUMN;
    if (tile >= tiles) return;
    uint origin = tile * TILE_ROWS, begin = origin, end = min(origin + TILE_ROWS, rows);
#ifdef REDUCE_TILES
    keep_rows_that_carry(begin, end);
#endif
    load_tile(origin, begin, end, column);
    uint heads = heads_from(origin + strand_start());
    barrier();

#ifdef REDUCE_TILES
    Link earlier;
    Link whole = scan_threads(total_strand(heads), earlier);
    if (THREAD < COLUMNS && column < width) totals[tile * width + column] = whole.total;
    if (THREAD == 0u && column == 0u) restarts[tile] = uint(whole.restarts);
#else
    Acc base = IDENTITY;
#ifdef bases_get
    uint previous = REVERSE != 0 ? tile + 1u : tile - 1u;
    if (previous < tiles && column < width) base = bases[previous * width + column];
#endif
    scan_tile(heads, base, exclusive != 0u);
    for (uint place = THREAD / COLUMNS; origin + place < end && column < width; place += STRANDS) {
        Acc prefix = in_a_segment(origin + place) ? cells[place][OWN_COLUMN] : IDENTITY;
        y_set((origin + place) * width + column, y_cast(prefix));
    }
#endif
}
