// Puts together each tile's first segment, from the carries of the tiles before it.

#include "segment/merge_tile.h"
#include "shared/cells.h"

KERNEL {
    if (DECREASES) return;
    Access access = ACCESS;
    const Edges edges = EDGES;
    const Index left = group * STRIPE, columns = lesser(width - left, STRIPE);
    Cells<STRIPE> open;
    open.clear(columns);
    for (Index number = 1; number < ceil_div(rows + segments, height); number++) {
        const Tile tile(edges, number, height, false);
        const Acc* carry = reinterpret_cast<const Acc*>(carries) + (number - 1) * width + left;
        const Acc* part = reinterpret_cast<const Acc*>(first_parts) + (number - 1) * width + left;
        for (Index c = 0; c < columns; c++) open.set(c, combine(open[c], carry[c]));
        if (tile.end_segment == tile.first_segment) continue;
        const Index length = length_of(edges, tile.first_segment);
        for (Index c = 0; c < columns; c++) {
            access.store(tile.first_segment, left + c, combine(open[c], part[c]), length);
        }
        open.clear(columns);
    }
}
