// Transposes a batch of matrices, each of whose cells is `depth` elements that stay together.
//
// The input's last moving axis is the matrix's columns, and the output's is its rows.

using Element = x_Element;

constexpr int ORDER[RANK] = {AXES};  // The input's axis for each of the output's.
constexpr int ROW_AXIS = ORDER[RANK - 1], COLUMN_AXIS = RANK - 1;

#ifdef BLOCKS

constexpr Index SIDE = 64 / sizeof(Element);  // A block's row is one cache line.
constexpr Index AHEAD = 4;                    // Rows are prefetched so many early.

// Copies a row, a cache line at a time, and meanwhile prefetches the row at `later`.
inline void copy_row(Element* to, const Element* from, Index count, const Element* later) {
    if (count < SIDE) return along_a_row(0, count, [&](Index i) { to[i] = from[i]; });
    for (Index next = 0; next < count; next += SIDE) {
        const Index i = lesser(next, count - SIDE);
        __builtin_prefetch(later + i);
        __builtin_memcpy(to + i, from + i, 64);
    }
    __builtin_prefetch(later + count - 1);
}

// Interleaving the two halves of a block moves the top bit of each index to the bottom. Doing that
// for each bit of the row transposes it, in loops that vectorise for elements of any size.
inline void transpose_block(const Element* x, Index x_pitch, Element* y, Index y_pitch) {
    constexpr Index HALF = SIDE * SIDE / 2;
    alignas(64) Element blocks[2][SIDE * SIDE];
    Element *from = blocks[0], *to = blocks[1];
    for (Index r = 0; r < SIDE; r++) __builtin_memcpy(from + r * SIDE, x + r * x_pitch, 64);
    _Pragma("GCC unroll 6") for (Index bit = 1; bit < SIDE; bit *= 2) {
        VECTORISED for (Index i = 0; i < HALF; i++) {
            to[2 * i] = from[i], to[2 * i + 1] = from[HALF + i];
        }
        Element* spare = from;
        from = to, to = spare;
    }
    for (Index c = 0; c < SIDE; c++) __builtin_memcpy(y + c * y_pitch, from + c * SIDE, 64);
}

// The tile goes through a buffer in the cache, so that memory is read and written in long runs.
inline void transpose_tile(const Element* x, Index x_pitch, Element* y, Index y_pitch, Index rows,
                           Index columns) {
    constexpr Index PITCH = BLOCKS + SIDE;  // The padding spreads a column over the cache's sets.
    alignas(64) Element strip[SIDE * PITCH], turned[BLOCKS * PITCH];
    for (Index top = 0; top < rows; top += SIDE) {
        for (Index r = top; r < lesser(top + SIDE, rows); r++) {
            const Element* later = x + lesser(r + AHEAD, rows - 1) * x_pitch;
            copy_row(strip + (r - top) * PITCH, x + r * x_pitch, columns, later);
        }
        for (Index left = 0; left < columns; left += SIDE) {
            transpose_block(strip + left, PITCH, turned + left * PITCH + top, PITCH);
        }
    }
    for (Index c = 0; c < columns; c++) {
        const Element* later = y + lesser(c + AHEAD, columns - 1) * y_pitch;
        copy_row(y + c * y_pitch, turned + c * PITCH, rows, later);
    }
}

#endif

KERNEL {
    const Index extents[RANK] = {EXTENTS};
    Index x_strides[RANK], y_strides[RANK];
    Index x_step = depth, y_step = depth;
    _Pragma("GCC unroll 64") for (int k = RANK - 1; k >= 0; k--) {
        x_strides[k] = x_step, x_step *= extents[k];
        y_strides[ORDER[k]] = y_step, y_step *= extents[ORDER[k]];
    }
    const Index x_pitch = x_strides[ROW_AXIS], y_pitch = y_strides[COLUMN_AXIS];

    // Tiles are numbered in the output's order, so that two threads seldom fault on the same new
    // page.
    for (Index tile = group * batch; tile < lesser((group + 1) * batch, tiles); tile++) {
        Index rest = tile, from = 0, to = 0, rows = 0, columns = 0;
        _Pragma("GCC unroll 64") for (int k = RANK - 1; k >= 0; k--) {
            const int axis = ORDER[k];
            const Index span = axis == ROW_AXIS ? height : axis == COLUMN_AXIS ? stripe : 1;
            const Index count = ceil_div(extents[axis], span), first = rest % count * span;
            rest /= count, from += first * x_strides[axis], to += first * y_strides[axis];
            if (axis == ROW_AXIS)
                rows = count == 1 ? extents[axis] : lesser(extents[axis] - first, span);
            if (axis == COLUMN_AXIS)
                columns = count == 1 ? extents[axis] : lesser(extents[axis] - first, span);
        }
        auto move = [=](Index r, Index c) {
            const Element* cell = x + from + r * x_pitch + c * depth;
            Element* target = y + to + c * y_pitch + r * depth;
            if (DEPTH == 1) *target = *cell;
            else __builtin_memcpy(target, cell, depth * sizeof(Element));
        };
#if defined(COPY)
        __builtin_memcpy(y + to, x + from, rows * sizeof(Element));
#elif defined(BLOCKS)
        transpose_tile(x + from, x_pitch, y + to, y_pitch, rows, columns);
#elif defined(FEW_COLUMNS)
        VECTORISED for (Index r = 0; r < rows; r++) {
            for (Index c = 0; c < FEW_COLUMNS; c++) move(r, c);
        }
#elif defined(FEW_ROWS)
        VECTORISED for (Index c = 0; c < columns; c++) {
            for (Index r = 0; r < FEW_ROWS; r++) move(r, c);
        }
#else
        for (Index c = 0; c < columns; c++) {
            for (Index r = 0; r < rows; r++) move(r, c);
        }
#endif
    }
}
