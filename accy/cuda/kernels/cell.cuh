// Reads x as [rows, width], in the order of a scan.

// The k-th of `count` things that the scan meets.
__device__ constexpr uint32 in_order(uint32 k, uint32 count) { return REVERSE ? count - 1 - k : k; }

struct Cells {
    const x_Element* x;
    uint32 width, period;

    // A cell that is not wanted is not read, and gives zero. One past the last row reaches no
    // result: a scan meets it last, or in reverse, just before a head. Callers widen only after
    // all their loads, or each conversion would hold up the next.
    __device__ x_Element at(uint32 row, uint32 column, bool wanted) const {
#ifdef LINE_OF
        // Each line starts with a zero, which x does not hold.
        uint32 line = LINE_OF;
        wanted &= row != line * period;
        row -= line + 1;
#endif
        return wanted ? x[row * width + column] : x_Element{};
    }
};
