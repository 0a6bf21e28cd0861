// Rows and segment ends are merged into one sequence, in which segment s ends at position
// offsets[s + 1] + s. Each tile takes SHARE positions. The first segment to end in a tile may
// have begun earlier, so the tile leaves its part in `heads`, and what follows its last end in
// `tails`. A later stage puts those together.

#include "clip.glsl"

uint tile_count() { return ceil_div(rows + segments, SHARE); }
uint position_of(uint tile) { return min(tile * SHARE, rows + segments); }

#if defined(splits_get) && !defined(SPLIT)
struct Tile { uint first_segment, end_segment, first_row, end_row; };

Tile read_tile(uint index) {
    Tile tile;
    tile.first_segment = splits[index];
    tile.end_segment = splits[index + 1u];
    tile.end_row = min(position_of(index + 1u) - tile.end_segment, rows);
    // Rows before the first offset are in no segment.
    uint first_row = max(position_of(index) - tile.first_segment, offset_at(0u));
    tile.first_row = min(first_row, tile.end_row);
    return tile;
}
#endif
