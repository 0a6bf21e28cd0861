// Segmented scans down the columns of [rows, width] with few rows. A thread walks COLUMNS columns
// from end to end, and neighbouring threads take neighbouring columns.

#include "operators.cuh"
#include "heads.cuh"
#include "cell.cuh"

constexpr int BATCH = 4;  // The rows that are loaded before any is stored.

KERNEL {
    if (block_index() >= ceil_div(width, THREADS * COLUMNS)) return;
    uint32 first_column = block_index() * THREADS * COLUMNS + threadIdx.x;
    Cells source = {x, width, period};
    Heads heads = HEADS;
    Acc totals[COLUMNS];
#pragma unroll
    for (int c = 0; c < COLUMNS; c++) totals[c] = identity();

    uint32 batches = ceil_div(rows, BATCH);
#pragma unroll 1
    for (uint32 batch = 0; batch < batches; batch++) {
        uint32 first_row = in_order(batch, batches) * BATCH, own_heads = heads.from(first_row);
        x_Element cells[BATCH][COLUMNS];
#pragma unroll
        for (int i = 0; i < BATCH * COLUMNS; i++) {
            uint32 row = first_row + i / COLUMNS, column = first_column + i % COLUMNS * THREADS;
            cells[i / COLUMNS][i % COLUMNS] = source.at(row, column, row < rows && column < width);
        }
#pragma unroll
        for (int i = 0; i < BATCH * COLUMNS; i++) {
            uint32 r = in_order(i / COLUMNS, BATCH), c = i % COLUMNS;
            uint32 row = first_row + r, column = first_column + c * THREADS;
            Acc before = own_heads >> r & 1 ? identity() : totals[c];
            totals[c] = combine(before, widen(cells[r][c]));
            Acc prefix = !heads.in_a_segment(row) ? identity() : exclusive ? before : totals[c];
            if (row < rows && column < width) y[row * width + column] = cast<y_Element>(prefix);
        }
    }
}
