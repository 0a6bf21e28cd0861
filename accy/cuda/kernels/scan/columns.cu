// Segmented scans down the columns of [rows, width], in one pass, in which a block takes a tile.

#include "scan/head_flags.cuh"
#include "shared/column_tile.cuh"
#include "scan/look_back.cuh"

__device__ inline void store_cells(const ColumnTile& tile, Access& access) {
    const auto [cells, origin, end, first_column, width] = tile;
    const uint32 first = tile.first_cell(), last = first + (end - origin) * tile.pitch();
    // Unrolling this loop fully would keep the loads' addresses in registers until here.
#pragma unroll 4
    for (uint32 cell = threadIdx.x * STORED; cell < last; cell += THREADS * STORED) {
        const uint32 row = FLAT ? origin * width - first + cell : origin + cell / COLUMNS;
        const uint32 column = FLAT ? 0 : first_column + cell % COLUMNS;
        if (column >= width) return;
        if (access.store_patch_is_aligned() && cell >= first && cell + STORED <= last) {
            Acc vector[STORED];
#pragma unroll
            for (int k = 0; k < STORED; k++) vector[k] = cells[swizzled(cell, k)];
            access.store_patch(row, column, vector);
            continue;
        }
#pragma unroll 1
        for (uint32 k = 0; k < STORED; k++) {
            if (cell + k < first || cell + k >= last) continue;
            const Acc value = cells[swizzled(cell + k)];
            if (FLAT) access.store((row + k) / width, (row + k) % width, value);
            else access.store(row, column + k, value);
        }
    }
}

KERNEL {
    __shared__ TileCells cells;
    Access access = ACCESS;

    // Blocks that start together take neighbouring columns, and so share rows of memory.
    uint32 across = ceil_div(width, COLUMNS), tiles = ceil_div(rows, TILE_ROWS);
    uint32 ticket = take_ticket(tile_status), turn = ticket / across, band = ticket % across;
    if (turn >= tiles) return;
    uint32 origin = in_order(turn, tiles) * TILE_ROWS, end = lesser(origin + TILE_ROWS, rows);
    const ColumnTile tile{cells.at, origin, end, band * COLUMNS, width};
    const uint32 first_row = origin + first_own_row();
    uint32 own_heads = HEADS.from(first_row);
    // The cells past the last row hold garbage. A head flag there keeps it out of the end value
    // that the real rows are settled against.
    if (MONOTONE && !REVERSE && rows - first_row < ITEMS) own_heads |= 1u << (rows - first_row);
    load_cells(tile, access, rows);
    __syncthreads();

    const ColumnPairs pairs = reduce_column(tile, own_heads);
    // Each band of columns has a tree of its own, and they share the buffer equally.
    uint64* tree = tile_status + 1 + band * uint64(tree_slots);
    const Part part = look_back<COLUMNS>(tree, turn, tiles, pairs.whole);
    // If the tile has a head, the rows before it do not reach the next tile, so their prefixes are
    // not settled against the tile's end.
    auto prefix_at = [&](Segmented local) {
        if (local.has_head) return local.aggregate;
        if (MONOTONE && pairs.whole.has_head) return combine(part.start, local.aggregate);
        return part.prefix_at(local.aggregate);
    };
    scan_own_rows(tile, own_heads, pairs.own, prefix_at(pairs.before), prefix_at(pairs.through),
                  exclusive);
    store_cells(tile, access);
}
