// Segmented scans down the columns of [rows, width], in one pass, in which a block takes a tile.

#include "operators.cuh"
#include "heads.cuh"
#include "tile.cuh"
#include "look_back.cuh"

KERNEL {
    __shared__ TileCells cells;

    // Blocks that start together take neighbouring columns, and so share rows of memory.
    uint32 across = ceil_div(width, COLUMNS), tiles = ceil_div(rows, TILE_ROWS);
    uint32 ticket = take_ticket(state), turn = ticket / across, band = ticket % across;
    if (turn >= tiles) return;
    uint32 origin = in_order(turn, tiles) * TILE_ROWS, column = band * COLUMNS + own_column();
    Heads heads = HEADS;
    uint32 own_heads = heads.from(origin + strand_start());
    load_cells(cells, {x, width, period}, origin, rows, column);
    __syncthreads();

    Link before;
    Link whole = link_strands(cells, own_heads, before);
    // Each band of columns has a tree of its own, of the size that ops/look_back.py allots.
    uint64 nodes = tiles + ceil_div(tiles, (1 << FAN) - 1);
    uint64* tree = state + 1 + band * nodes * COLUMNS * SLOTS;
    Acc base = total_before<COLUMNS>(tree, turn, tiles, whole);
    scan_strands(cells, own_heads, combine({0, base}, before).total, exclusive);

    if (column >= width) return;
    // Unrolled in full, this would keep the loads' addresses in registers all the way here.
    uint32 height = lesser(rows - origin, TILE_ROWS);
#pragma unroll 8
    for (uint32 place = threadIdx.x / COLUMNS; place < height; place += STRANDS) {
        uint32 row = origin + place;
        Acc prefix = heads.in_a_segment(row) ? cells[place][own_column()] : identity();
        y[row * width + column] = cast<y_Element>(prefix);
    }
}
