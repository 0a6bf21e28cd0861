// Some neighbouring elements of a scan, such as a vector or a tile: the scan's prefix before them,
// their own aggregate, and the scan's prefix after them, from which the next part starts.
struct Part {
    Acc start, total, end;

    // The whole scan's prefix at an element, given its prefix within the part. `settle` keeps a
    // float sum of non-negative values from passing `end`; see Monoid.settle.
    __device__ Acc prefix_at(Acc local) const {
        return settle(combine(start, local), local, total, end);
    }
};
