// Head flags, which say where a scan down the rows restarts. A head is the first row of a line or a
// segment, or with REVERSE its last.

// The index of the k-th of `count` items, in the scan's direction.
__device__ constexpr uint32 in_order(uint32 k, uint32 count) { return REVERSE ? count - 1 - k : k; }

// `from(row)` has bit k set if row + k is a head. HEADS makes one from the kernel's parameters.
struct Heads {
#if defined(HEADS_periodic)
#define HEADS Heads{period}
    uint32 period;

    __device__ uint32 from(uint32 row) const {
        uint32 past = (row + REVERSE) % period, ahead = past > 0 ? period - past : 0, pattern = 1;
        for (uint32 reach = period; reach < 32; reach *= 2) pattern |= pattern << reach;
        return ahead < 32 ? pattern << ahead : 0;
    }

#elif defined(HEADS_bits)
#define HEADS Heads{head_flags, rows}
    const uint32* bits;
    uint32 rows;

    __device__ uint32 from(uint32 row) const {
        uint32 word = lesser(row, rows) / 32;
        return (uint64(bits[word + 1]) << 32 | bits[word]) >> row % 32;
    }

#elif defined(HEADS_words)
#define HEADS Heads{head_flags, rows}
    const uint32* flags;
    uint32 rows;

    __device__ uint32 from(uint32 row) const {
        uint32 heads = 0;
#pragma unroll 8
        for (uint32 k = 0; k < 32; k++) heads |= (row + k < rows ? flags[row + k] : 0) << k;
        return heads;
    }
#endif
};
