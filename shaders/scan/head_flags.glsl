// Head flags, which say where a scan down the rows restarts. A head is the first row of a line or a
// segment, or with REVERSE its last.

// The index of the k-th of `count` items, in the scan's direction.
#define IN_ORDER(k, count) (REVERSE != 0 ? (count) - 1u - (k) : (k))

// `heads_from(row)` has bit k set if row + k is a head.
#if defined(HEADS_periodic)
uint heads_from(uint row) {
    uint past = (row + REVERSE) % period, ahead = past > 0u ? period - past : 0u, pattern = 1u;
    UNROLL for (uint times = 1u; times < 32u; times *= 2u) {
        uint reach = min(period, 32u) * times;
        pattern |= reach < 32u ? pattern << reach : 0u;
    }
    return ahead < 32u ? pattern << ahead : 0u;
}
#elif defined(HEADS_bits)
uint heads_from(uint row) {
    uint word = min(row, rows) / 32u;
    return head_flags[word] >> row % 32u | head_flags[word + 1u] << 1 << 31u - row % 32u;
}
#elif defined(HEADS_words)
uint heads_from(uint row) {
    uint heads = 0u;
    for (uint k = row; k < min(row + 32u, rows); k++) heads |= head_flags[k] << k - row;
    return heads;
}
#endif

// Only the rows from a tile's last head on count towards its aggregate. This leaves out the others,
// where they are cheap to find.
void keep_rows_that_carry(inout uint first, inout uint end) {
#if defined(HEADS_periodic) && REVERSE
    end = first + min(end - first, period - first % period);
#elif defined(HEADS_periodic)
    first = max(first, (end - 1u) / period * period);
#endif
}
