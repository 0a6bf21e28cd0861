// Rows and segment ends are merged into one sequence, in which segment s ends at position
// offsets[s + 1] + s. Each tile takes SHARE positions. The first segment to end in a tile may
// have begun earlier, so the tile leaves its part in `heads`, and what follows its last end in
// `tails`. A later stage puts those together.

#include "clip.cuh"

__device__ inline uint32 position_of(uint32 tile, uint32 positions) {
    return lesser(tile * SHARE, positions);
}

struct Tile {
    uint32 first_segment, end_segment, first_row, end_row;
};

__device__ inline Tile read_tile(uint32 index, const uint32* splits, const offsets_Element* offsets,
                                 uint32 rows, uint32 segments) {
    uint32 first_segment = splits[index], end_segment = splits[index + 1];
    uint32 end_row = lesser(position_of(index + 1, rows + segments) - end_segment, rows);
    // Rows before the first offset are in no segment.
    uint32 first_row = greater(index * SHARE - first_segment, offset_at(offsets, 0, rows));
    return {first_segment, end_segment, lesser(first_row, end_row), end_row};
}
