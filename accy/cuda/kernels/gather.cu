// y[o, j, i] = x[o, positions[j], i], where x is (outer, count, inner) and y (outer, kept, inner).
// Neighbouring threads take neighbours in y.

KERNEL {
    uint32 size = outer * kept * inner;
    if (block_index() >= ceil_div(size, THREADS * ITEMS)) return;
    uint32 first = block_index() * THREADS * ITEMS + threadIdx.x;
#if HAS_FLAG
    bool copies = *flag == 0;
#else
    bool copies = false;
#endif
    x_Element values[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        uint32 place = lesser(first + item * THREADS, size - 1), row = place / inner;
        // With more room than the mask fills, the last positions are rubbish.
        uint32 position = copies ? row % kept : positions[row % kept];
        uint32 source = (row / kept * count + position) * inner + place % inner;
        values[item] = position < count ? x[source] : x_Element{};
    }
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        if (first + item * THREADS < size) y[first + item * THREADS] = values[item];
    }
}
