// Some neighbouring elements of a scan, such as a vector or a tile: the scan's prefix before them,
// their own aggregate, and the scan's prefix after them, from which the next part starts.
struct Part {
    Acc start, total, end;

    // The scan's prefix at an element, from the part's own prefix there.
    __device__ Acc prefix_at(Acc local) const {
        return settle(combine(start, local), local, total, end);
    }
};
