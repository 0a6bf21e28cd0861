// The first steps from an id for each row to CSR offsets. A row's key is its id, or `segments` if
// that is out of range. A thread takes ITEMS neighbouring rows.
//
// MAKE_KEYS stores the keys, and the order 0, 1, 2, ..., which stands if they need no sort.
// FIND_ENDS stores where each run of equal keys ends. Both set UNSORTED in a zeroed flag if keys
// decrease, and FIND_ENDS sets STRAY if an id is out of range. With AFTER_SORT, FIND_ENDS reads
// that flag instead, and takes the `sorted` keys if it is set.

uint key_of(uint id) { return min(id, segments); }
// A negative id wraps to 2^31 or more, and no buffer can hold that many segments' ends.
uint key_of(int id) { return key_of(uint(id)); }
uint key_of(uvec2 id) { return id.y != 0u ? segments : key_of(id.x); }
uint key_of(ivec2 id) { return key_of(uvec2(id)); }

// The keys of four rows from a multiple of four. Past the last row they are garbage.
uvec4 keys_from(uint row) {
#if AFTER_SORT
    if (flag[0] != 0u) return sorted[row / 4u];
#endif
    ids_Quad quad = ids[row / 4u];
    uvec4 four;
    UNROLL for (uint k = 0u; k < 4u; k++) four[k] = key_of(ids_lane(quad, k));
    return four;
}

uint previous;
bool unsorted = false, stray;

void visit(uint row, uvec4 four) {
    uvec4 before = uvec4(previous, four.xyz);
    previous = four.w;
#ifdef MAKE_KEYS
    if (row < rows) {
        keys[row / 4u] = four;
        order[row / 4u] = row + uvec4(0u, 1u, 2u, 3u);
    }
#endif
    if (four == before) return;
    unsorted = any(lessThan(four, before)) || unsorted;
    UNROLL for (uint k = 0u; k < 4u; k++) stray = four[k] == segments && row + k < rows || stray;
#ifdef FIND_ENDS
    // Where the keys are sorted, ends[s + 1] becomes the end of segment s, if that has any rows.
    UNROLL for (uint k = 0u; k < 4u; k++) {
        if (four[k] > before[k]) ends[before[k] + 1u] = row + k;
    }
#endif
}

void main() {
    if (GROUP * THREADS + THREAD >= ceil_div(rows + 1u, ITEMS)) return;
    uint row = (GROUP * THREADS + THREAD) * ITEMS, end = min(row + ITEMS, rows & ~3u);
    previous = row > 0u ? keys_from(row - 4u).w : keys_from(0u).x;
    stray = previous == segments && rows > 0u;
    bool is_last = row + ITEMS > rows;
    for (; row < end; row += 4u) visit(row, keys_from(row));
    if (is_last && rows > 0u) {
        // A row after the last, with the greatest key, ends the last segment.
        uvec4 four = keys_from(min(row, rows - 1u));
        UNROLL for (uint k = 0u; k < 4u; k++) four[k] = row + k < rows ? four[k] : segments;
        visit(row, four);
    }
#if !AFTER_SORT
    if (unsorted) atomicOr(flag[0], UNSORTED);
#endif
#if defined(FIND_ENDS) && !AFTER_SORT
    if (stray) atomicOr(flag[0], STRAY);
#endif
}
