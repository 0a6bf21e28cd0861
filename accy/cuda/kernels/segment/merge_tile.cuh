// Merge path puts the rows and the segments' ends in one sequence, in which segment s ends at
// position offset_at(s + 1) + s. Each tile takes TILE_ITEMS positions.
//
// The first segment to end in a tile may have begun earlier, so the tile leaves its part of that
// one in `first_parts`. It leaves the aggregate of the rows after its last end in `carries`. A
// later stage puts those together.

__device__ inline uint32 position_of(uint32 tile, uint32 positions) {
    return lesser(tile * TILE_ITEMS, positions);
}

struct Tile {
    uint32 first_segment, end_segment, first_row, end_row;
};

__device__ inline Tile read_tile(uint32 index, const uint32* splits, Access& access, uint32 rows,
                                 uint32 segments) {
    uint32 first_segment = splits[index], end_segment = splits[index + 1];
    uint32 end_row = lesser(position_of(index + 1, rows + segments) - end_segment, rows);
    // Rows before the first offset are in no segment.
    uint32 first_row = greater(index * TILE_ITEMS - first_segment, access.offset_at(0));
    return {first_segment, end_segment, lesser(first_row, end_row), end_row};
}

// The compiler drops these loads unless the store needs the length, as a mean or a fill does.
__device__ inline uint32 length_of(Access& access, uint32 segment) {
    return access.offset_at(segment + 1) - access.offset_at(segment);
}
