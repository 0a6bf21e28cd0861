// A segmented scan down a tile of COLUMNS columns, in shared memory. Loads and stores go across
// the tile, in vectors of LOADED and STORED cells, and so coalesce. Between them, each thread scans
// ITEMS neighbouring rows of one column. ITEMS is odd, which keeps the threads in different banks.
//
// A FLAT tile holds whole rows, as memory does. Its vectors run on from one row into the next, and
// `load_patch` and `store_patch` take an index into the flattened array.

#define SCAN_STRIDE COLUMNS
#include "shared/segmented.glsl"

#define THREADS_PER_COLUMN (THREADS / COLUMNS)
#define TILE_ROWS (THREADS_PER_COLUMN * ITEMS)
#define OWN_COLUMN (THREAD % COLUMNS)
#define CELLS (TILE_ROWS * COLUMNS + 4 * FLAT)  // A flat tile may start within a vector.
#define PITCH (FLAT != 0 && COLUMNS > 1 ? width : COLUMNS)

shared Acc cells[CELLS];
uint first_cell;

#define CELL(place, column) cells[first_cell + (place) * PITCH + (column)]

// Where this thread's own rows start in the tile.
uint first_own_row() { return IN_ORDER(THREAD / COLUMNS, THREADS_PER_COLUMN) * ITEMS; }

// Loads the tile into shared memory. Cells outside the rows [begin, end) get garbage, as a GPU
// would wait for each load that is inside a branch. The garbage affects no result: a scan meets it
// last, or before a head, or before rows that are not stored. A barrier must follow.
void load_tile(uint origin, uint begin, uint end, uint first_column) {
    const uint ROUNDS = (CELLS + THREADS * LOADED - 1) / (THREADS * LOADED);
    first_cell = FLAT != 0 ? origin * width % 4u : 0u;
    if (begin >= end) return;
    Acc held[ROUNDS][LOADED];
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        uint cell = (r * THREADS + THREAD) * LOADED;
#if FLAT
        uint at = clamp(origin * width - first_cell + cell, begin * width, end * width - 1u);
        load_patch(at & ~3u, 0u, held[r]);
#else
        uint column = min(first_column + cell % COLUMNS, width - LOADED);
        load_patch(clamp(origin + cell / COLUMNS, begin, end - 1u), column, held[r]);
#endif
    }
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        // A thread that is past the tile writes its previous vector again. Skipping the write would
        // let the compiler move the load into a branch.
        uint cell = (r * THREADS + THREAD) * LOADED, earlier = max(r, 1u) - 1u;
        bool is_past = (r + 1u) * THREADS * LOADED > CELLS && cell >= CELLS;
        if (r == 0u && is_past) break;
        cell -= is_past ? THREADS * LOADED : 0u;
        UNROLL for (uint k = 0u; k < LOADED; k++) {
            cells[cell + k] = is_past ? held[earlier][k] : held[r][k];
        }
    }
}

// The segmented aggregate of this thread's own rows. `heads` has a bit for each.
Segmented reduce_own_rows(uint heads) {
    Segmented own = ITEM_IDENTITY;
    for (uint item = 0u; item < ITEMS; item++) {
        uint k = IN_ORDER(item, ITEMS);
        Acc cell = CELL(first_own_row() + k, OWN_COLUMN);
        own = combine(own, Segmented((heads >> k & 1u) != 0u, cell));
    }
    return own;
}

// Replaces each cell with its prefix, where `tile_start` is the prefix before the tile. If the tile
// `is_followed`, the next one starts from `tile_end`, and these prefixes are settled against that.
void scan_tile(uint heads, Acc tile_start, bool is_followed, Acc tile_end, bool is_exclusive) {
    Segmented own = reduce_own_rows(heads), earlier, through;
    Segmented whole = scan_threads(own, earlier, through);
    Acc start = combine(Segmented(false, tile_start), earlier).aggregate;
    Acc end = combine(Segmented(false, tile_start), through).aggregate;
    if (is_followed && !whole.has_head) {
        start = settle(start, earlier.aggregate, whole.aggregate, tile_end);
        end = settle(end, through.aggregate, whole.aggregate, tile_end);
    }
    if (OWN_COLUMN < PITCH) {
        Acc running = start, prefix = start, local = identity();
        for (uint item = 0u; item < ITEMS; item++) {
            uint k = IN_ORDER(item, ITEMS);
            bool is_head = (heads >> k & 1u) != 0u;
            Acc cell = CELL(first_own_row() + k, OWN_COLUMN), before = is_head ? identity() : prefix;
            running = combine(is_head ? identity() : running, cell);
            local = combine(local, cell);
            prefix = own.has_head ? running : settle(running, local, own.aggregate, end);
            CELL(first_own_row() + k, OWN_COLUMN) = is_exclusive ? before : prefix;
        }
    }
    barrier();
}
