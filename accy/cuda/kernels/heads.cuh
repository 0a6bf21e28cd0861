// Where a scan down the rows starts afresh. A head is the first row that the scan meets of a line
// or a segment: so with REVERSE, its last.

// `from(row)` has bit k set if row + k is a head. `in_a_segment(row)` is whether the row's result
// is its scan, and not the identity. HEADS makes one from the kernel's parameters.
struct Heads {
#if defined(HEADS_periodic)
#define HEADS Heads{period}
    uint32 period;

    __device__ uint32 from(uint32 row) const {
        uint32 past = (row + REVERSE) % period, ahead = past > 0 ? period - past : 0, pattern = 1;
        for (uint32 reach = period; reach < 32; reach *= 2) pattern |= pattern << reach;
        return ahead < 32 ? pattern << ahead : 0;
    }
    __device__ bool in_a_segment(uint32) const { return true; }

#elif defined(HEADS_marked)
    // The marks are the first row of any segment and the end of the last, then a bit for each row.
#define HEADS Heads{marks + 2, rows, marks[0], marks[1]}
    const uint32* bits;
    uint32 rows, begin, end;

    __device__ uint32 from(uint32 row) const {
        uint32 word = lesser(row, rows) / 32;
        return (uint64(bits[word + 1]) << 32 | bits[word]) >> row % 32;
    }
    __device__ bool in_a_segment(uint32 row) const { return row >= begin && row < end; }

#elif defined(HEADS_flagged)
    // The marks are a word for each row.
#define HEADS Heads{marks, rows}
    const uint32* flags;
    uint32 rows;

    __device__ uint32 from(uint32 row) const {
        uint32 heads = 0;
#pragma unroll 8
        for (uint32 k = 0; k < 32; k++) heads |= (row + k < rows ? flags[row + k] : 0) << k;
        return heads;
    }
    __device__ bool in_a_segment(uint32) const { return true; }
#endif
};
