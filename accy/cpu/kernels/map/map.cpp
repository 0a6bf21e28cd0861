// An elementwise map. A tile is some whole rows, or a stretch of one long row.

constexpr Index AHEAD = 1024;  // Gathered rows are prefetched about so many elements early.

KERNEL {
    Access access = ACCESS;
    const Index stripes = ceil_div(width, stripe), top = group / stripes * height;
    const Index bottom = lesser(top + height, rows);
#ifdef NARROW
    // The width is a small constant, so vectors run down the rows.
    VECTORISED for (Index row = top; row < bottom; row++) {
        _Pragma("GCC unroll 4") for (Index c = 0; c < width; c++) {
            access.store(row, c, access.load(row, c));
        }
    }
#else
    const Index left = group % stripes * stripe, right = lesser(left + stripe, width);
    const Index ahead = clamp(AHEAD / (right - left), 1, 32);
    for (Index row = top; row < bottom; row++) {
#ifdef GATHERS
        const Index later = lesser(row + ahead, rows - 1), fetched = lesser(right, left + AHEAD);
        for (Index c = left; c < fetched + 15; c += 16) access.prefetch(later, lesser(c, right - 1));
#endif
        along_a_row(left, right, [&](Index c) { access.store(row, c, access.load(row, c)); });
    }
#endif
}
