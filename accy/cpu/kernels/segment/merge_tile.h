// Merge path: every tile takes an equal share of rows plus segment ends.
//
// A tile stores the segments that end in it, except for its first, which earlier tiles may have
// begun. It writes its part of that one to `first_parts`, and its carry for the segment that goes
// on past it to `carries`. merge_join.cpp puts those together.

#include "shared/edges.h"

struct Tile {
    Index first_segment, end_segment, first_row, end_row;
    bool is_first, is_last;

    // If the offsets decrease, segments may overlap. Each is then reduced whole, by one tile.
    Tile(Edges edges, Index number, Index height, bool decreases) {
        const Index tiles = ceil_div(edges.rows + edges.segments, height);
        if (decreases) {
            const Index share = ceil_div(edges.segments, tiles);
            first_segment = lesser(number * share, edges.segments);
            end_segment = lesser(first_segment + share, edges.segments);
            first_row = 0, end_row = edges.rows, is_first = is_last = true;
            return;
        }
        const Index begin = number * height, end = begin + height;
        first_segment = ended_by(edges, begin),
        end_segment = greater(ended_by(edges, end), first_segment);
        // Rows before the first edge and after the last are in no segment.
        end_row = lesser(end - lesser(end_segment, end), edges[edges.segments]);
        first_row = lesser(greater(begin - lesser(first_segment, begin), edges[0]), end_row);
        is_first = number == 0, is_last = number + 1 == tiles;
    }

    // How many segments end within the first `steps` steps of the merge path.
    static Index ended_by(Edges edges, Index steps) {
        return greater(edges.search(steps + 1, 1), 1) - 1;
    }
};

inline Index length_of(Edges edges, Index segment) {
    Index begin = edges[segment];
    return greater(edges[segment + 1], begin) - begin;
}
