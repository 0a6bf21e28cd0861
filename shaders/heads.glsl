// Where a scan down the rows starts afresh. A head is the first row that the scan meets of a line
// or a segment: so with REVERSE, its last.

// The k-th of `count` things that the scan meets.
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
#elif defined(HEADS_marked)
// The first row of any segment and the end of the last, then a bit for each row.
uint heads_from(uint row) {
    uint word = 2u + min(row, rows) / 32u;
    return marks[word] >> row % 32u | marks[word + 1u] << 1 << 31u - row % 32u;
}
#elif defined(HEADS_flagged)
// A word for each row.
uint heads_from(uint row) {
    uint heads = 0u;
    for (uint k = row; k < min(row + 32u, rows); k++) heads |= marks[k] << k - row;
    return heads;
}
#endif

// Whether the row's result is its scan, and not the identity.
bool in_a_segment(uint row) {
#ifdef HEADS_marked
    return row >= marks[0] && row < marks[1];
#else
    return true;
#endif
}

// Leaves out rows that cannot reach what the scan meets after them, where that is cheap to tell.
void keep_rows_that_carry(inout uint first, inout uint end) {
#if defined(HEADS_periodic) && REVERSE
    end = first + min(end - first, period - first % period);
#elif defined(HEADS_periodic)
    first = max(first, (end - 1u) / period * period);
#endif
}
