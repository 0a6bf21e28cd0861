// Segmented scans down the columns of [rows, width], in which a thread walks ITEMS rows of
// COLUMNS columns, with no shared memory and no barrier.

#include "scan/head_flags.glsl"
#include "shared/patch.glsl"

#if MONOTONE && defined(prefixes_get)
#define SETTLES
#endif

// Where a tile's accumulator for the column `c` lies.
#define AT(tile) ((tile) * WIDTH + min(column + c, WIDTH - 1u))

void main() {
    uint across = ceil_div(WIDTH, COLUMNS), tiles = ceil_div(rows, ITEMS);
    uint index = GROUP * THREADS + THREAD, tile = index / across;
    uint column = (index - tile * across) * COLUMNS;
    if (tile >= tiles) return;
    uint begin = tile * ITEMS, end = min(begin + ITEMS, rows);
#ifdef REDUCE_TILES
    keep_rows_that_carry(begin, end);
    // Both stages must cut the tile into the same chunks of 32 rows, so that they round alike.
    begin -= (begin - tile * ITEMS) % 32u;
#endif

    // Each chunk of 32 rows is combined apart, which keeps a float sum accurate.
    Acc prefix[COLUMNS], part[COLUMNS];
    EACH_COLUMN prefix[c] = identity();
#ifdef prefixes_get
    uint previous = REVERSE != 0 ? tile + 1u : tile - 1u;
    EACH_COLUMN if (previous < tiles) prefix[c] = prefixes[AT(previous)];
#endif
#ifdef SETTLES
    // The next tile starts from `tile_end`, unless this one has a head.
    bool has_no_head = tile_heads[tile] == 0u;
    Acc local[COLUMNS], tile_total[COLUMNS], tile_end[COLUMNS];
    EACH_COLUMN {
        local[c] = identity();
        tile_total[c] = aggregates[AT(tile)];
        tile_end[c] = prefixes[AT(tile)];
    }
#endif
    bool has_head = false;
    uint chunks = ceil_div(end - begin, 32u);
    for (uint i = 0u; i < chunks; i++) {
        uint chunk = begin + 32u * IN_ORDER(i, chunks), heads = heads_from(chunk);
        uint patches = ceil_div(min(end - chunk, 32u), PATCH_ROWS);
        EACH_COLUMN part[c] = identity();
        for (uint j = 0u; j < patches; j++) {
            uint place = IN_ORDER(j, patches) * PATCH_ROWS;
            Acc cells[PATCH];
            load_patch(chunk + place, column, cells);
            UNROLL for (uint step = 0u; step < PATCH_ROWS; step++) {
                uint r = IN_ORDER(step, PATCH_ROWS);
                bool head = (heads >> place + r & 1u) != 0u;
                has_head = has_head || head;
                EACH_COLUMN {
                    Acc before = head ? identity() : part[c];
                    part[c] = combine(before, cells[r * COLUMNS + c]);
                    prefix[c] = head ? identity() : prefix[c];
#ifdef SCAN_TILES
                    Acc in_chunk = exclusive != 0u ? before : part[c];
                    Acc result = combine(prefix[c], in_chunk);
#ifdef SETTLES
                    Acc in_tile = combine(local[c], in_chunk);
                    Acc settled = settle(result, in_tile, tile_total[c], tile_end[c]);
                    result = has_no_head ? settled : result;  // A branch would cost more.
#endif
                    cells[r * COLUMNS + c] = result;
#endif
                }
            }
#ifdef SCAN_TILES
            store_patch(chunk + place, column, cells);
#endif
        }
        EACH_COLUMN prefix[c] = combine(prefix[c], part[c]);
#ifdef SETTLES
        EACH_COLUMN local[c] = combine(local[c], part[c]);
#endif
    }

#ifdef REDUCE_TILES
    EACH_COLUMN if (column + c < WIDTH) aggregates[tile * WIDTH + column + c] = prefix[c];
    // The last tile may have added rows past the end. Marking it as having a head stops that
    // aggregate from reaching any other tile.
    if (column == 0u) tile_heads[tile] = uint(has_head || tile == IN_ORDER(tiles - 1u, tiles));
#endif
}
