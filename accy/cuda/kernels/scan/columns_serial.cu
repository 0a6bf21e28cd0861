// Segmented scans down the columns of [rows, width] with few rows. A thread walks COLUMNS columns
// from end to end, in vectors of VECTOR_ITEMS, and neighbouring threads take neighbouring vectors.

#include "scan/head_flags.cuh"

constexpr int N = VECTOR_ITEMS, VECTORS = COLUMNS / N;
// The rows that are loaded before any is stored.
constexpr int BATCH = COLUMNS * sizeof(Acc) <= 64 ? 4 : 2;

KERNEL {
    if (block_index() >= groups) return;
    Access access = ACCESS;
    const bool is_aligned = access.load_patch_is_aligned() && access.store_patch_is_aligned();
    auto column_of = [&](int v) {
        return ((block_index() * VECTORS + v) * THREADS + threadIdx.x) * N;
    };
    Acc prefixes[VECTORS][N];
#pragma unroll
    for (int c = 0; c < COLUMNS; c++) prefixes[c / N][c % N] = identity();

    uint32 batches = ceil_div(rows, BATCH);
#pragma unroll 1
    for (uint32 batch = 0; batch < batches; batch++) {
        uint32 first_row = in_order(batch, batches) * BATCH, own_heads = HEADS.from(first_row);
        // Past the edges, this loads the last row or vector again. Those cells reach no result.
        Acc cells[BATCH * VECTORS][N];
        auto row_at = [&](int i) { return lesser(first_row + i / VECTORS, rows - 1); };
        auto column_at = [&](int i) { return lesser(column_of(i % VECTORS), width - N); };
        if (is_aligned) {
#pragma unroll
            for (int i = 0; i < BATCH * VECTORS; i++) {
                access.load_patch(row_at(i), column_at(i), cells[i]);
            }
        } else {
#pragma unroll
            for (int c = 0; c < BATCH * COLUMNS; c++) {
                cells[c / N][c % N] = access.load(row_at(c / N), column_at(c / N) + c % N);
            }
        }
#pragma unroll
        for (int i = 0; i < BATCH * VECTORS; i++) {
            uint32 r = in_order(i / VECTORS, BATCH), v = i % VECTORS;
            uint32 row = first_row + r, column = column_of(v);
            Acc results[N];
#pragma unroll
            for (int k = 0; k < N; k++) {
                Acc before = own_heads >> r & 1 ? identity() : prefixes[v][k];
                prefixes[v][k] = combine(before, cells[r * VECTORS + v][k]);
                results[k] = exclusive ? before : prefixes[v][k];
            }
            if (row >= rows || column >= width) continue;
            if (is_aligned) {
                access.store_patch(row, column, results);
            } else {
#pragma unroll
                for (int k = 0; k < N; k++) access.store(row, column + k, results[k]);
            }
        }
    }
}
