// A segmented scan down a tile of COLUMNS columns, in shared memory. Loads and stores go across
// the tile, and so coalesce. Between them, a thread takes a strand: ITEMS rows of one column.
// ITEMS is odd, which keeps the strands in different banks.

#include "cell.glsl"
#include "link.glsl"
#define LINK_STRIDE COLUMNS
#include "group.glsl"

#define STRANDS (THREADS / COLUMNS)
#define TILE_ROWS (STRANDS * ITEMS)
#define OWN_COLUMN (THREAD % COLUMNS)

shared Acc cells[TILE_ROWS][COLUMNS];

uint strand_start() { return IN_ORDER(THREAD / COLUMNS, STRANDS) * ITEMS; }

// Cells outside the rows [begin, end) give the identity. A barrier must follow.
void load_tile(uint origin, uint begin, uint end, uint column) {
    UNROLL for (uint item = 0u; item < ITEMS; item++) {
        uint place = item * STRANDS + THREAD / COLUMNS, row = origin + place;
        Acc value = IDENTITY;
        if (row >= begin && row < end && column < width) value = cell_at(row, column);
        cells[place][OWN_COLUMN] = value;
    }
}

// `heads` has a bit for each row of this thread's strand.
Link total_strand(uint heads) {
    Link link = NO_LINK;
    for (uint item = 0u; item < ITEMS; item++) {
        uint k = IN_ORDER(item, ITEMS);
        link = combine(link, Link((heads >> k & 1u) != 0u, cells[strand_start() + k][OWN_COLUMN]));
    }
    return link;
}

// Replaces each cell with its prefix. `base` is what the scan brings to the tile.
void scan_tile(uint heads, Acc base, bool shifted) {
    Link earlier;
    scan_threads(total_strand(heads), earlier);
    Acc total = combine(Link(false, base), earlier).total;
    for (uint item = 0u; item < ITEMS; item++) {
        uint k = IN_ORDER(item, ITEMS);
        Acc before = (heads >> k & 1u) != 0u ? IDENTITY : total;
        total = combine(before, cells[strand_start() + k][OWN_COLUMN]);
        cells[strand_start() + k][OWN_COLUMN] = shifted ? before : total;
    }
    barrier();
}
