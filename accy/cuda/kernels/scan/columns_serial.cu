// Segmented scans down the columns of [rows, width] with few rows. A thread walks COLUMNS columns
// from end to end, and neighbouring threads take neighbouring columns.

#include "scan/head_flags.cuh"

constexpr int BATCH = 4;  // The rows that are loaded before any is stored.

KERNEL {
    if (block_index() >= groups) return;
    Access access = ACCESS;
    uint32 first_column = block_index() * THREADS * COLUMNS + threadIdx.x;
    Acc prefixes[COLUMNS];
#pragma unroll
    for (int c = 0; c < COLUMNS; c++) prefixes[c] = identity();

    uint32 batches = ceil_div(rows, BATCH);
#pragma unroll 1
    for (uint32 batch = 0; batch < batches; batch++) {
        uint32 first_row = in_order(batch, batches) * BATCH, own_heads = HEADS.from(first_row);
        // Past the edges, this loads the last row or column again. Those cells reach no result.
        Acc cells[BATCH][COLUMNS];
#pragma unroll
        for (int i = 0; i < BATCH * COLUMNS; i++) {
            uint32 row = lesser(first_row + i / COLUMNS, rows - 1);
            uint32 column = lesser(first_column + i % COLUMNS * THREADS, width - 1);
            cells[i / COLUMNS][i % COLUMNS] = access.load(row, column);
        }
#pragma unroll
        for (int i = 0; i < BATCH * COLUMNS; i++) {
            uint32 r = in_order(i / COLUMNS, BATCH), c = i % COLUMNS;
            uint32 row = first_row + r, column = first_column + c * THREADS;
            Acc before = own_heads >> r & 1 ? identity() : prefixes[c];
            prefixes[c] = combine(before, cells[r][c]);
            Acc result = exclusive ? before : prefixes[c];
            if (row < rows && column < width) access.store(row, column, result);
        }
    }
}
