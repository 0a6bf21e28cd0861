// The first steps from an id for each row to CSR offsets. A row's key is its id, or `segments` if
// that is out of range.
//
// MAKE_KEYS stores the keys, and the order 0, 1, 2, ..., which stands if they need no sort.
// FIND_ENDS stores where each run of equal keys ends. Both set UNSORTED in a zeroed flag if keys
// decrease, and FIND_ENDS sets STRAY if an id is out of range. With AFTER_SORT, FIND_ENDS reads
// that flag instead, and takes the `sorted` keys if it is set.

// A row's key. Rows past the last have the greatest key, which ends the last segment.
__device__ inline uint32 key_at(const ids_Element* ids, uint32 row, uint32 rows, uint32 segments) {
    uint64 id = row < rows ? static_cast<uint64>(ids[row]) : segments;
    return id < segments ? static_cast<uint32>(id) : segments;
}

KERNEL {
    if (block_index() >= ceil_div(rows + 1, THREADS * ITEMS)) return;
#if AFTER_SORT
    const ids_Element* source = *flag != 0 ? sorted : ids;
#else
    const ids_Element* source = ids;
#endif
    uint32 first = block_index() * THREADS * ITEMS + threadIdx.x, own[ITEMS], before[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        uint32 row = first + item * THREADS;
        own[item] = key_at(source, row, rows, segments);
        before[item] = key_at(source, greater(row, 1) - 1, rows, segments);
    }
    [[maybe_unused]] bool unsorted = false, stray = false;
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        uint32 row = first + item * THREADS;
        unsorted |= own[item] < before[item];
#ifdef MAKE_KEYS
        if (row < rows) {
            keys[row] = own[item];
            order[row] = row;
        }
#else
        // Where the keys are sorted, ends[s + 1] becomes the end of segment s, if it has rows.
        if (own[item] > before[item]) ends[before[item] + 1] = row;
        stray |= row < rows && own[item] == segments;
#endif
    }
#if !AFTER_SORT
    uint32 found = __syncthreads_or(unsorted) ? UNSORTED : 0;
    found |= __syncthreads_or(stray) ? STRAY : 0;
    if (threadIdx.x == 0 && found != 0) atomicOr(flag, found);
#endif
}
