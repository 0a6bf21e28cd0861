// Some neighbouring elements of a scan, such as a quad or a tile: the scan's prefix before them,
// their own aggregate, and the scan's prefix after them, from which the next part starts.
struct Part { Acc start, total, end; };

Part part_from(Acc start, Acc total) { return Part(start, total, combine(start, total)); }

// The whole scan's prefix at an element, given its prefix within the part. `settle` keeps a float
// sum of non-negative values from passing `end`; see Monoid.settle.
Acc prefix_at(Part part, Acc local) {
    return settle(combine(part.start, local), local, part.total, part.end);
}
