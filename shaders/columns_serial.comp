// Segmented scans down the columns of [rows, width], in which a thread walks ITEMS rows of
// COLUMNS columns, with no shared memory and no barrier.

#include "operators.glsl"
#include "heads.glsl"
#include "patch.glsl"

void main() {
    uint across = ceil_div(WIDTH, COLUMNS), tiles = ceil_div(rows, ITEMS);
    uint index = GROUP * THREADS + THREAD, tile = index / across;
    uint column = (index - tile * across) * COLUMNS;
    if (tile >= tiles) return;
    uint begin = tile * ITEMS, end = min(begin + ITEMS, rows);
#ifdef REDUCE_TILES
    keep_rows_that_carry(begin, end);
    begin -= begin % PATCH_ROWS;
#endif

    // Each chunk of 32 rows is totalled apart, which keeps a float sum accurate.
    Acc base[COLUMNS], part[COLUMNS];
    UNROLL for (uint c = 0u; c < COLUMNS; c++) {
        base[c] = IDENTITY;
#ifdef bases_get
        uint previous = REVERSE != 0 ? tile + 1u : tile - 1u;
        if (previous < tiles) base[c] = bases[previous * WIDTH + min(column + c, WIDTH - 1u)];
#endif
    }
    bool restarted = false;
    uint chunks = ceil_div(end - begin, 32u);
    for (uint i = 0u; i < chunks; i++) {
        uint chunk = begin + 32u * IN_ORDER(i, chunks), heads = heads_from(chunk);
        uint patches = ceil_div(min(end - chunk, 32u), PATCH_ROWS);
        UNROLL for (uint c = 0u; c < COLUMNS; c++) part[c] = IDENTITY;
        for (uint j = 0u; j < patches; j++) {
            uint place = IN_ORDER(j, patches) * PATCH_ROWS;
            Acc cells[PATCH];
            load_patch(chunk + place, column, cells);
            UNROLL for (uint step = 0u; step < PATCH_ROWS; step++) {
                uint r = IN_ORDER(step, PATCH_ROWS);
                bool head = (heads >> place + r & 1u) != 0u;
                restarted = restarted || head;
                UNROLL for (uint c = 0u; c < COLUMNS; c++) {
                    Acc before = head ? IDENTITY : part[c];
                    part[c] = combine(before, cells[r * COLUMNS + c]);
                    base[c] = head ? IDENTITY : base[c];
#ifdef SCAN_TILES
                    Acc prefix = combine(base[c], exclusive != 0u ? before : part[c]);
                    cells[r * COLUMNS + c] = in_a_segment(chunk + place + r) ? prefix : IDENTITY;
#endif
                }
            }
#ifdef SCAN_TILES
            STORE_PATCH(cells, PATCH, chunk + place, column, rows)
#endif
        }
        UNROLL for (uint c = 0u; c < COLUMNS; c++) base[c] = combine(base[c], part[c]);
    }

#ifdef REDUCE_TILES
    UNROLL for (uint c = 0u; c < COLUMNS; c++) {
        if (column + c < WIDTH) totals[tile * WIDTH + column + c] = base[c];
    }
    if (column == 0u) restarts[tile] = uint(restarted);
#endif
}
