// merge_columns.comp's first stage for software drivers: a thread walks a tile of its own. Such a
// driver pays for each access, whatever its size, and little for arithmetic. So a step takes a
// patch of rows, and deals them out among a gang of segments, whose results are stored together.

#include "operators.glsl"
#include "merge_tile.glsl"
#include "patch.glsl"

#define TOTALS (GANG * COLUMNS)

void main() {
    uint across = ceil_div(WIDTH, COLUMNS);
    uint thread = GROUP * THREADS + THREAD, index = thread / across;
    uint column = (thread - index * across) * COLUMNS;
    if (index >= tile_count()) return;
    Tile tile = read_tile(index);

    uint gang = tile.first_segment, row = tile.first_row - tile.first_row % PATCH_ROWS;
    uint edges[GANG + 1];
    Acc totals[TOTALS], cells[PATCH];
    UNROLL for (uint k = 0u; k < TOTALS; k++) totals[k] = IDENTITY;
    bool new_gang = true, new_rows = true;
    while (true) {
        if (new_gang) {
            UNROLL for (uint g = 0u; g <= GANG; g++) {
                edges[g] = offset_at(min(gang * GANG + g, segments));
                edges[g] = clamp(edges[g], tile.first_row, tile.end_row);
            }
        }
        if (new_rows && row < tile.end_row) load_patch(row, column, cells);
        UNROLL for (uint k = 0u; k < TOTALS; k++) {
            Acc part = IDENTITY;
            UNROLL for (uint r = 0u; r < PATCH_ROWS; r++) {
                bool inside = row + r >= edges[k / COLUMNS] && row + r < edges[k / COLUMNS + 1u];
                Acc cell = inside ? cells[r * COLUMNS + k % COLUMNS] : IDENTITY;
                part = r == 0u ? cell : combine(part, cell);
            }
            totals[k] = combine(totals[k], part);
        }
        new_gang = edges[GANG] <= row + PATCH_ROWS;
        new_rows = edges[GANG] >= row + PATCH_ROWS;
        if (new_gang && gang == tile.end_segment) break;
        if (new_gang) {
            if (gang == tile.first_segment) {
                UNROLL for (uint k = 0u; k < TOTALS; k++) {
                    if (column + k < GANG * WIDTH) heads[index * GANG * WIDTH + column + k] = totals[k];
                }
            } else {
                STORE_PATCH(totals, TOTALS, gang * GANG, column, segments)
            }
            UNROLL for (uint k = 0u; k < TOTALS; k++) totals[k] = IDENTITY;
            gang++;
        }
        if (new_rows) row += PATCH_ROWS;
    }
    UNROLL for (uint k = 0u; k < TOTALS; k++) {
        if (column + k < GANG * WIDTH) tails[index * GANG * WIDTH + column + k] = totals[k];
    }
    if (column == 0u) restarts[index] = uint(tile.end_segment > tile.first_segment);
}
