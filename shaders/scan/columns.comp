// Segmented scans down the columns of [rows, width], in which a group takes a tile.

#include "scan/head_flags.glsl"
#include "shared/column_tile.glsl"

void main() {
    uint across = ceil_div(width, COLUMNS), tiles = ceil_div(rows, TILE_ROWS);
    uint tile = GROUP / across, first_column = GROUP % across * COLUMNS;
    uint column = first_column + OWN_COLUMN;
    if (tile >= tiles) return;
    uint origin = tile * TILE_ROWS, begin = origin, end = min(origin + TILE_ROWS, rows);
#ifdef REDUCE_TILES
    keep_rows_that_carry(begin, end);
#endif
    load_tile(origin, begin, end, first_column);
    uint first_row = origin + first_own_row(), heads = heads_from(first_row);
#if MONOTONE && !REVERSE
    // The cells past the last row hold garbage. A head flag there keeps it out of the end value
    // that the real rows are settled against.
    heads |= rows - first_row < ITEMS ? 1u << rows - first_row : 0u;
#endif
    barrier();

#ifdef REDUCE_TILES
    Segmented earlier;
    Segmented whole = scan_threads(reduce_own_rows(heads), earlier);
    if (THREAD < COLUMNS && column < width) aggregates[tile * width + column] = whole.aggregate;
    if (THREAD == 0u && column == 0u) tile_heads[tile] = uint(whole.has_head);
#else
    Acc tile_start = identity(), tile_end = identity();
#ifdef prefixes_get
    uint previous = REVERSE != 0 ? tile + 1u : tile - 1u;
    if (previous < tiles && column < width) tile_start = prefixes[previous * width + column];
    if (column < width) tile_end = prefixes[tile * width + column];
#endif
    scan_tile(heads, tile_start, tiles > 1u, tile_end, exclusive != 0u);
    // TILE_ROWS is a multiple of four, so a flat tile starts at a whole vector, and only the last
    // tile's last vector can pass the end of the array.
    for (uint cell = THREAD * STORED; cell < (end - origin) * PITCH; cell += THREADS * STORED) {
        Acc vector[STORED];
        UNROLL for (uint k = 0u; k < STORED; k++) vector[k] = cells[cell + k];
#if FLAT
        store_patch(origin * width + cell, 0u, vector);
#else
        column = first_column + cell % COLUMNS;
        if (column < width) store_patch(origin + cell / COLUMNS, column, vector);
#endif
    }
#endif
}
