// Transposes of opaque elements. EXTENTS are the input's, and the output's axis j is the input's
// axis AXES[j]. Neighbours that stay together have been merged.

// By output axis: its size, and its stride in the input and in the output.
struct Layout {
    uint32 size[RANK], from[RANK], to[RANK], count;
};

__device__ inline Layout lay_out(const uint32 (&extents)[RANK]) {
    constexpr int axes[RANK] = {AXES};
    uint32 strides[RANK], stride = 1;
#pragma unroll
    for (int j = RANK - 1; j >= 0; j--) {
        strides[j] = stride;
        stride *= extents[j];
    }
    Layout layout;
    layout.count = 1;
#pragma unroll
    for (int j = RANK - 1; j >= 0; j--) {
        layout.size[j] = extents[axes[j]];
        layout.from[j] = strides[axes[j]];
        layout.to[j] = layout.count;
        layout.count *= layout.size[j];
    }
    return layout;
}

#ifdef NAIVE
// Neighbouring threads gather neighbours in the output.
KERNEL {
    Layout layout = lay_out({EXTENTS});
    if (block_index() >= ceil_div(layout.count, THREADS * ITEMS)) return;
    uint32 first = block_index() * THREADS * ITEMS + threadIdx.x;
    x_Element values[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        uint32 rest = lesser(first + item * THREADS, layout.count - 1), source = 0;
#pragma unroll
        for (int j = RANK - 1; j > 0; j--) {
            source += rest % layout.size[j] * layout.from[j];
            rest /= layout.size[j];
        }
        values[item] = x[source + rest * layout.from[0]];
    }
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        if (first + item * THREADS < layout.count) y[first + item * THREADS] = values[item];
    }
}
#endif

#ifdef TILED
// A block takes HEIGHT rows by WIDTH columns of one matrix. A row is contiguous in the input, and
// a column in the output. Each cell is DEPTH elements. The other axes form the batch.
constexpr uint32 ROW = WIDTH * DEPTH, COLUMN = HEIGHT * DEPTH;

KERNEL {
    __shared__ x_Element tile[HEIGHT][PITCH];

    Layout layout = lay_out({EXTENTS});
    uint32 rest = block_index(), source = 0, target = 0, height = 0, width = 0;
#pragma unroll
    for (int j = ROW_AXIS; j >= 0; j--) {
        uint32 span = j == ROW_AXIS ? HEIGHT : j == COLUMN_AXIS ? WIDTH : 1;
        uint32 steps = ceil_div(layout.size[j], span), start = rest % steps * span;
        rest /= steps;
        source += start * layout.from[j];
        target += start * layout.to[j];
        if (j == ROW_AXIS) height = lesser(span, layout.size[j] - start);
        if (j == COLUMN_AXIS) width = lesser(span, layout.size[j] - start);
    }
    if (rest > 0) return;

    // Past an edge, load the edge again: no branch then stands between the loads.
    x_Element values[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        uint32 slot = item * THREADS + threadIdx.x;
        uint32 row = lesser(slot / ROW, height - 1), along = lesser(slot % ROW, width * DEPTH - 1);
        values[item] = x[source + row * layout.from[ROW_AXIS] + along];
    }
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        uint32 slot = item * THREADS + threadIdx.x;
        tile[slot / ROW][slot % ROW] = values[item];
    }
    __syncthreads();
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        uint32 slot = item * THREADS + threadIdx.x, column = slot / COLUMN, along = slot % COLUMN;
        if (column < width && along < height * DEPTH) {
            y[target + column * layout.to[COLUMN_AXIS] + along] =
                tile[along / DEPTH][column * DEPTH + along % DEPTH];
        }
    }
}
#endif
