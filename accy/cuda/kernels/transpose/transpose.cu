// Transposes of opaque elements. EXTENTS are the input's, and the output's axis j is the input's
// axis AXES[j]. Neighbours that stay together have been merged. A thread moves vectors of
// VECTOR_ITEMS elements if the call's extents and addresses allow, and else single ones.

using Element = x_Element;
constexpr uint32 N = VECTOR_ITEMS;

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
// Neighbouring threads gather neighbouring vectors of the output, from the one at `first`.
template <int LANES>
__device__ inline void gather(const Layout& layout, const Element* x, Element* y, uint32 first) {
    Vector<Element, LANES> values[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        uint32 rest = lesser(first + item * THREADS * LANES, layout.count - LANES), source = 0;
#pragma unroll
        for (int j = RANK - 1; j > 0; j--) {
            source += rest % layout.size[j] * layout.from[j];
            rest /= layout.size[j];
        }
        values[item] = load_vector<LANES>(x + source + rest * layout.from[0]);
    }
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        uint32 at = first + item * THREADS * LANES;
        if (at < layout.count) store_vector<LANES>(y + at, values[item]);
    }
}

// N is 1 unless the last axis stays.
KERNEL {
    if (block_index() >= groups) return;
    Layout layout = lay_out({EXTENTS});
    uint32 origin = block_index() * THREADS * ITEMS * N;
    if (layout.size[RANK - 1] % N == 0 && is_aligned<N>(x) && is_aligned<N>(y)) {
        return gather<N>(layout, x, y, origin + threadIdx.x * N);
    }
#pragma unroll 1
    for (uint32 part = 0; part < N; part++) {
        gather<1>(layout, x, y, origin + part * THREADS * ITEMS + threadIdx.x);
    }
}
#endif

#ifdef TILED
// A block takes HEIGHT rows by WIDTH columns of one matrix. A row is contiguous in the input, and
// a column in the output. Each cell is DEPTH elements. The other axes form the batch.
constexpr uint32 ROW = WIDTH * DEPTH, COLUMN = HEIGHT * DEPTH, TILE = HEIGHT * ROW;

// The tile's lines: its rows in the input, or its columns in the output. A whole line has LINE
// elements, and slots number the elements line by line.
template <uint32 LINE>
struct Lines {
    uint32 first, pitch, count, length;

    // A vector must lie within a line, unless the lines follow one another, as a thin matrix's do.
    __device__ bool are_in_vectors(const Element* array) const {
        bool within = (LINE | pitch | length) % N == 0;
        bool across = pitch == LINE && length == LINE && count * LINE % N == 0;
        return is_aligned<N>(array + first) && (within || across);
    }
    __device__ bool has(uint32 slot) const { return slot / LINE < count && slot % LINE < length; }
    __device__ uint32 at(uint32 slot) const { return first + slot / LINE * pitch + slot % LINE; }
};

// The place in shared memory of a slot of the rows. Padding against bank conflicts would misalign
// the vectors, so each set of eight vectors, which spans the banks, is swizzled instead. Threads
// that go down a column, one row or N rows apart, then find their elements in different banks.
__device__ inline uint32 swizzled(uint32 slot) {
    uint32 row = slot / (8 * N) / greater(ROW / (8 * N), 1);
    return slot ^ (N > 1 ? row ^ row / N : row) % 8 * N;
}

// Past an edge, this loads the first vector again, so that no branch stands between the loads.
template <uint32 LANES>
__device__ inline void load_rows(const Lines<ROW>& rows, const Element* x, Element* tile) {
    constexpr uint32 STEP = THREADS * LANES, BATCH = lesser(ceil_div(TILE, STEP), 16);
#pragma unroll 1
    for (uint32 first = 0; first < TILE; first += BATCH * STEP) {
        Vector<Element, LANES> values[BATCH];
#pragma unroll
        for (int k = 0; k < BATCH; k++) {
            uint32 slot = first + k * STEP + threadIdx.x * LANES;
            values[k] = load_vector<LANES>(x + (rows.has(slot) ? rows.at(slot) : rows.first));
        }
#pragma unroll
        for (int k = 0; k < BATCH; k++) {
            uint32 slot = first + k * STEP + threadIdx.x * LANES;
            if (TILE % (BATCH * STEP) == 0 || slot < TILE) {
                store_vector<LANES>(tile + swizzled(slot), values[k]);
            }
        }
    }
}

template <uint32 LANES>
__device__ inline void store_columns(const Lines<COLUMN>& columns, const Element* tile,
                                     Element* y) {
#pragma unroll 4
    for (uint32 first = 0; first < TILE; first += THREADS * LANES) {
        uint32 slot = first + threadIdx.x * LANES;
        if (!columns.has(slot)) continue;
        Vector<Element, LANES> vector;
#pragma unroll
        for (int k = 0; k < LANES; k++) {
            uint32 column = (slot + k) / COLUMN, along = (slot + k) % COLUMN;
            vector.at[k] = tile[swizzled(along / DEPTH * ROW + column * DEPTH + along % DEPTH)];
        }
        store_vector<LANES>(y + columns.at(slot), vector);
    }
}

KERNEL {
    static_assert(TILE % (8 * N) == 0, "the shuffled vectors must stay in the tile");
    __shared__ Vector<Element, TILE> tile;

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

    const Lines<ROW> rows{source, layout.from[ROW_AXIS], height, width * DEPTH};
    if (rows.are_in_vectors(x)) load_rows<N>(rows, x, tile.at);
    else load_rows<1>(rows, x, tile.at);
    __syncthreads();
    const Lines<COLUMN> columns{target, layout.to[COLUMN_AXIS], width, height * DEPTH};
    if (columns.are_in_vectors(y)) store_columns<N>(columns, tile.at, y);
    else store_columns<1>(columns, tile.at, y);
}
#endif
