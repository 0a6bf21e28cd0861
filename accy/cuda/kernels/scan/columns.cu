// Segmented scans down the columns of [rows, width], in one pass, in which a block takes a tile.

#include "scan/head_flags.cuh"
#include "shared/column_tile.cuh"
#include "scan/look_back.cuh"

KERNEL {
    __shared__ TileCells cells;
    Access access = ACCESS;

    // Blocks that start together take neighbouring columns, and so share rows of memory.
    uint32 across = ceil_div(width, COLUMNS), tiles = ceil_div(rows, TILE_ROWS);
    uint32 ticket = take_ticket(tile_status), turn = ticket / across, band = ticket % across;
    if (turn >= tiles) return;
    uint32 origin = in_order(turn, tiles) * TILE_ROWS, column = band * COLUMNS + own_column();
    uint32 own_heads = HEADS.from(origin + first_own_row());
    load_cells(cells, access, origin, rows, column, width);
    __syncthreads();

    Segmented before;
    Segmented whole = reduce_column(cells, own_heads, before);
    // Each band of columns has a tree of its own, and they share the buffer equally.
    uint64* tree = tile_status + 1 + band * uint64(tree_slots);
    Acc prefix = prefix_of<COLUMNS>(tree, turn, tiles, whole);
    scan_own_rows(cells, own_heads, combine(Segmented{0, prefix}, before).aggregate, exclusive);

    if (column >= width) return;
    // Unrolled in full, this would keep the loads' addresses in registers all the way here.
    uint32 height = lesser(rows - origin, TILE_ROWS);
#pragma unroll 8
    for (uint32 place = threadIdx.x / COLUMNS; place < height; place += THREADS_PER_COLUMN) {
        access.store(origin + place, column, cells[place][own_column()]);
    }
}
