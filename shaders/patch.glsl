// What a thread that works alone moves at once: COLUMNS neighbours from each of a few rows.
// Several rows are taken only if they are whole, so a patch is contiguous. A buffer is given as
// quads where its patches are whole quads.

#include "cell.glsl"

#define PATCH (PATCH_ROWS * COLUMNS)

#if WHOLE_ROWS
#define WIDTH COLUMNS
#else
#define WIDTH width
#endif

// Past the last row or column it gives rubbish, from within x.
void load_patch(uint row, uint column, out Acc cells[PATCH]) {
    uint first = row * WIDTH + column, last = max(rows * WIDTH, 1u) - 1u;
#if defined(x_lane)
    UNROLL for (uint q = 0u; q < PATCH / 4u; q++) {
        x_Quad quad = x[min(first / 4u + q, last / 4u)];
        UNROLL for (uint k = 0u; k < 4u; k++) cells[4u * q + k] = widen(x_lane(quad, k));
    }
#elif defined(LINE_OF)
    UNROLL for (uint k = 0u; k < PATCH; k++) {
        uint within = min(column + k % COLUMNS, WIDTH - 1u);
        cells[k] = cell_at(min(row + k / COLUMNS, rows - 1u), within);
    }
#else
    UNROLL for (uint k = 0u; k < PATCH; k++) cells[k] = widen(x_get(min(first + k, last)));
#endif
}

// Stores `count` cells to y, of `height` rows, from this row and column.
#if defined(y_pack)
#define STORE_PATCH(cells, count, row, column, height)                                      \
    UNROLL for (uint k = 0u; k < (count); k += 4u) {                                        \
        uint at = (row) * WIDTH + (column) + k;                                             \
        if (16u % (count) == 0u || at < (height) * WIDTH) {                                 \
            y[at / 4u] = y_pack(y_cast(cells[k]), y_cast(cells[k + 1u]),                    \
                                y_cast(cells[k + 2u]), y_cast(cells[k + 3u]));              \
        }                                                                                   \
    }
#elif defined(y_set)
#define STORE_PATCH(cells, count, row, column, height)                                      \
    UNROLL for (uint k = 0u; k < (count); k++) {                                            \
        if ((column) + k < WIDTH) y_set((row) * WIDTH + (column) + k, y_cast(cells[k]));    \
    }
#endif
