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

// Past the last row or column it gives rubbish.
void load_patch(uint row, uint column, out Acc cells[PATCH]) {
#ifdef x_lane
    UNROLL for (uint q = 0u; q < PATCH / 4u; q++) {
        uint at = (row * WIDTH + column) / 4u + q;
        if (16u % PATCH != 0u) at = min(at, (rows * WIDTH - 1u) / 4u);  // Or it passes the padding.
        x_Quad quad = x[at];
        UNROLL for (uint k = 0u; k < 4u; k++) cells[4u * q + k] = widen(x_lane(quad, k));
    }
#else
    UNROLL for (uint k = 0u; k < PATCH; k++) {
        uint within = min(row + k / COLUMNS, max(rows, 1u) - 1u);
        cells[k] = cell_at(within, min(column + k % COLUMNS, WIDTH - 1u));
    }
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
