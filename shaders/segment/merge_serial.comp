// Merge path's tiles for software drivers: a thread walks a tile of its own. Each step looks at the
// next PATCH_ROWS rows and the next ENDS segment ends, and advances until it runs out of either.
//
// A software driver branches on each lane of a memory access, so an access that only some lanes
// make costs more in mispredictions than a needless one does. Every step therefore makes the same
// accesses. It stores unfinished totals too. A later step overwrites them, or for the tile's first
// segment, a later stage does.

#include "segment/merge_tile.glsl"
#include "shared/patch.glsl"

void main() {
    uint across = ceil_div(WIDTH, COLUMNS);
    uint thread = GROUP * THREADS + THREAD, index = thread / across;
    uint column = (thread - index * across) * COLUMNS;
    if (index >= tile_count()) return;
    Tile tile = read_tile(index);

    uint row = tile.first_row, segment = tile.first_segment;
    Acc open[COLUMNS], first_part[COLUMNS];
    EACH_COLUMN open[c] = first_part[c] = identity();
    while (segment < tile.end_segment || row < tile.end_row) {
        Acc cells[PATCH], totals[ENDS][COLUMNS];
        load_patch(row, column, cells);
        uint taken = 0u, ended = 0u;
        UNROLL for (uint e = 0u; e < ENDS; e++) {
            uint end = min(offset_at(min(segment + e + 1u, segments)), tile.end_row);
            uint from = taken, left = max(end, row) - row;
            bool in_tile = segment + e < tile.end_segment;
            taken = min(in_tile ? left : tile.end_row - row, PATCH_ROWS);
            ended += uint(in_tile && left <= PATCH_ROWS);
            EACH_COLUMN {
                Acc part = identity();
                UNROLL for (uint r = 0u; r < PATCH_ROWS; r++) {
                    bool inside = int(r) >= int(from) && int(r) < int(taken);
                    Acc cell = inside ? cells[r * COLUMNS + c] : identity();
                    part = r == 0u ? cell : combine(part, cell);
                }
                totals[e][c] = e == 0u ? combine(open[c], part) : part;
            }
        }
        EACH_COLUMN {
            first_part[c] = segment == tile.first_segment ? totals[0][c] : first_part[c];
            open[c] = identity();
            UNROLL for (uint e = 0u; e < ENDS; e++) open[c] = ended == e ? totals[e][c] : open[c];
        }
        // Narrow rows are stored at every step. A band of wide rows costs too much for that, so it
        // is stored only when a segment ends.
        if (WHOLE_ROWS != 0 ? segment < tile.end_segment : ended > 0u) {
            // Ends past the tile are clamped to its last segment. Storing backwards lets that
            // segment's true total be written last.
            UNROLL for (int e = ENDS - 1; e >= 0; e--) {
                uint target = min(segment + e, tile.end_segment - 1u);
                store_patch(target, column, totals[e], length_of(target));
            }
        }
        row += taken;
        segment += ended;
    }
    EACH_COLUMN {
        if (column + c < WIDTH) {
            first_parts[index * WIDTH + column + c] = first_part[c];
            carries[index * WIDTH + column + c] = open[c];
        }
    }
#ifdef tile_heads_set
    if (column == 0u) tile_heads[index] = uint(tile.end_segment > tile.first_segment);
#endif
}
