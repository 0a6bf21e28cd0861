// Puts together each tile's first segment, from the carries of the tiles that it began in.

#include "segment/merge_tile.h"
#include "shared/cells.h"

KERNEL {
    if (DECREASES) return;
    Access access = ACCESS;
    const Edges edges = EDGES;
    const Index stripes = ceil_div(width, STRIPE), first = group / stripes * TILES + 1;
    const Index left = group % stripes * STRIPE, columns = lesser(width - left, STRIPE);
    auto row_of = [&](const auto* cells, Index boundary) {
        return reinterpret_cast<const Acc*>(cells) + boundary * width + left;
    };
    const Index end = lesser(first + TILES, ceil_div(rows + segments, height));
    for (Index number = first; number < end; number++) {
        const Tile tile(edges, number, height, false);
        const Index segment = tile.first_segment;
        if (tile.end_segment == segment) continue;
        Cells<STRIPE> open;
        open.clear(columns);
        NOT_UNROLLED for (Index k = (edges[segment] + segment) / height; k < number; k++) {
            const Acc* carry = row_of(carries, k);
            for (Index c = 0; c < columns; c++) open.set(c, combine(open[c], carry[c]));
        }
        const Acc* part = row_of(first_parts, number - 1);
        const Index length = length_of(edges, segment);
        for (Index c = 0; c < columns; c++) {
            access.store(segment, left + c, combine(open[c], part[c]), length);
        }
    }
}
