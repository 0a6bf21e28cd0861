// Merge path puts the rows and the segments' ends in one sequence, in which segment s ends at
// position offset_at(s + 1) + s. Each tile takes TILE_ITEMS positions.
//
// The first segment to end in a tile may have begun earlier, so the tile leaves its part of that
// one in `first_parts`. It leaves the aggregate of the rows after its last end in `carries`. A
// later stage puts those together.

uint tile_count() { return ceil_div(rows + segments, TILE_ITEMS); }
uint position_of(uint tile) { return min(tile * TILE_ITEMS, rows + segments); }

#ifndef SPLIT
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

// The compiler drops these loads unless the store needs the length, as a mean or a fill does.
uint length_of(uint segment) {
    uint end = offset_at(segment + 1u);
    return end - min(offset_at(segment), end);
}
#endif
