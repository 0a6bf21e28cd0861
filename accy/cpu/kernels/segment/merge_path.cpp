// Segment reductions of one column.
//
// A long segment is reduced alone. Short ones are taken a run at a time, as a loop over each would
// end in a mispredicted branch.

#include "segment/merge_tile.h"
#include "segment/short.h"

constexpr Index LONG = 256;

KERNEL {
    Access access = ACCESS;
    const Edges edges = EDGES;
    const bool decreases = DECREASES;
    const Tile tile(edges, group, height, decreases);
    auto row_at = [&](Index row) { return access.load(row, 0); };
    auto fetch = [&](Index row) { access.prefetch(lesser(row + AHEAD, rows - 1), 0); };
    ShortSegments run;

    Acc carry = identity();
    Index row = tile.first_row, segment = tile.first_segment;
    while (segment < tile.end_segment || (row < tile.end_row && !decreases)) {
        if (decreases) row = edges[segment];
        const bool is_ending = segment < tile.end_segment;
        const Index end = is_ending ? clamp(edges[segment + 1], row, tile.end_row) : tile.end_row;
        const bool is_whole = is_ending && (segment > tile.first_segment || tile.is_first);
        if (MAY_BE_SHORT && is_whole && end - row < LONG && !decreases) {
            run.find(edges, segment, tile.end_segment, row, end, tile.end_row);
            run.reduce(row, row_at, fetch);
            VECTORISED for (Index k = 0; k < run.count; k++) {
                access.store(segment + k, 0, run.total(k), run.length(k));
            }
            row += run.rows(), segment += run.count;
            continue;
        }
        const Acc total = Run<false>::reduce(row, end, row_at, fetch);
        if (is_whole) access.store(segment, 0, total, end - row);
        else if (is_ending) reinterpret_cast<Acc*>(first_parts)[group - 1] = total;
        else carry = total;
        row = end, segment += is_ending;
    }
    if (!tile.is_last) reinterpret_cast<Acc*>(carries)[group] = carry;
}
