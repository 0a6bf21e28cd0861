// A segmented scan down a tile of COLUMNS columns, in shared memory. Loads and stores go across
// the tile, and so coalesce. Between them, each thread scans ITEMS neighbouring rows of one column.
// ITEMS is odd, which keeps the threads in different banks.

#define SCAN_STRIDE COLUMNS
#include "shared/segmented.glsl"

#define THREADS_PER_COLUMN (THREADS / COLUMNS)
#define TILE_ROWS (THREADS_PER_COLUMN * ITEMS)
#define OWN_COLUMN (THREAD % COLUMNS)

shared Acc cells[TILE_ROWS][COLUMNS];

// Where this thread's own rows start in the tile.
uint first_own_row() { return IN_ORDER(THREAD / COLUMNS, THREADS_PER_COLUMN) * ITEMS; }

// Cells outside the rows [begin, end) get the identity. A barrier must follow.
void load_tile(uint origin, uint begin, uint end, uint column) {
    UNROLL for (uint item = 0u; item < ITEMS; item++) {
        uint place = item * THREADS_PER_COLUMN + THREAD / COLUMNS, row = origin + place;
        Acc value = identity();
        if (row >= begin && row < end && column < width) value = load(row, column);
        cells[place][OWN_COLUMN] = value;
    }
}

// `heads` has a flag for each of this thread's own rows.
Segmented reduce_own_rows(uint heads) {
    Segmented own = ITEM_IDENTITY;
    for (uint item = 0u; item < ITEMS; item++) {
        uint k = IN_ORDER(item, ITEMS);
        own = combine(own, Segmented((heads >> k & 1u) != 0u, cells[first_own_row() + k][OWN_COLUMN]));
    }
    return own;
}

// Replaces each cell with its prefix, starting from the tile's.
void scan_tile(uint heads, Acc tile_prefix, bool is_exclusive) {
    Segmented earlier;
    scan_threads(reduce_own_rows(heads), earlier);
    Acc prefix = combine(Segmented(false, tile_prefix), earlier).aggregate;
    for (uint item = 0u; item < ITEMS; item++) {
        uint k = IN_ORDER(item, ITEMS);
        Acc before = (heads >> k & 1u) != 0u ? identity() : prefix;
        prefix = combine(before, cells[first_own_row() + k][OWN_COLUMN]);
        cells[first_own_row() + k][OWN_COLUMN] = is_exclusive ? before : prefix;
    }
    barrier();
}
