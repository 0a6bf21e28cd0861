// Segment reductions of one column.

#include "segment/merge_tile.h"
#include "shared/run.h"

constexpr Index EVEN = 256;

template <Index VALUE>
struct Constant {
    constexpr operator Index() const { return VALUE; }
};

KERNEL {
    Access access = ACCESS;
    const Edges edges = EDGES;
    const bool decreases = DECREASES;
    const Tile tile(edges, group, height, decreases);
    auto row_at = [&](Index row) { return access.load(row, 0); };
    auto fetch = [&](Index row) { access.prefetch(lesser(row + AHEAD, rows - 1), 0); };
    auto finish = [&](Index segment, Acc total) {
        if (segment > tile.first_segment || tile.is_first) {
            access.store(segment, 0, total, length_of(edges, segment));
        } else {
            reinterpret_cast<Acc*>(first_parts)[group - 1] = total;
        }
    };
    Run<true> run;
    Cells<RUN + 1> held;
    uint32 ends[RUN];

    Acc carry = identity();
    Index row = tile.first_row, segment = tile.first_segment;
    // Reduces the next EVEN segments, which all have one length, as the lines of an array do. Each
    // SIMD lane takes a segment.
    auto reduce_even = [&](Index length, auto fixed_length) {
        // Pairs are read in one loop, which then skips no element, and so needs no scalar tail.
        const Index taken = fixed_length == 2 ? 2 : 1;
        VECTORISED for (Index k = 0; k < EVEN; k++) {
            const Acc first = row_at(row + k * fixed_length);
            held.set(k, taken == 2 ? combine(first, row_at(row + 2 * k + 1)) : first);
        }
        for (Index i = taken; i < fixed_length; i++) {
            VECTORISED for (Index k = 0; k < EVEN; k++) {
                held.set(k, combine(held[k], row_at(row + k * fixed_length + i)));
            }
        }
        VECTORISED for (Index k = 0; k < EVEN; k++) access.store(segment + k, 0, held[k], length);
        row += EVEN * length, segment += EVEN;
    };
    while (segment < tile.end_segment || (row < tile.end_row && !decreases)) {
        if (decreases) row = edges[segment];
        const bool is_ending = segment < tile.end_segment;
        const Index end = is_ending ? clamp(edges[segment + 1], row, tile.end_row) : tile.end_row;
        const Index length = end - row;
        const bool may_be_even = length && length < run.SHORTEST && !decreases &&
                                 segment + EVEN <= tile.end_segment &&
                                 row + EVEN * length <= tile.end_row;
        const bool is_even = may_be_even && edges.are_even(segment + 1, EVEN - 1, end, length);
        if (is_even && segment > tile.first_segment && edges[segment] == row) {
            if (length == 1) reduce_even(1, Constant<1>());
            else if (length == 2) reduce_even(2, Constant<2>());
            else reduce_even(length, length);
        } else if (length >= run.SHORTEST || !is_ending || decreases || is_even ||
                   segment == tile.first_segment) {
            carry = combine(carry, run.reduce(row, end, row_at, fetch));
            if (is_ending) finish(segment++, carry), carry = identity();
            row = end;
        } else {
            // A loop over each short segment would end in a mispredicted branch. One segmented scan
            // of a run of rows has no branch on the lengths, and leaves each total at its segment's
            // last row.
            Index count = lesser(tile.end_row - row, RUN), ended = 1;
            const Index most = lesser(tile.end_segment - segment, RUN);
            run.clear_heads();
            run.set_head(ends[0] = length);
            for (Index next; ended < most && (next = edges[segment + ended + 1] - row) <= count;) {
                run.set_head(ends[ended++] = next);
            }
            const Index last = ends[ended - 1];
            if (ended == RUN) count = last;
            held.set(0, carry);
            VECTORISED for (Index i = 0; i < count; i++) held.set(i + 1, row_at(row + i));
            auto keep = [&](Index i, Acc, Acc prefix) { held.set(i + 1, prefix); };
            run.scan(
                count, carry, [&](Index i) { return held[i + 1]; }, keep);
            finish(segment, held[length]);
            held.set(0, identity());
            VECTORISED for (Index k = 1; k < ended; k++) {
                const uint32 own = ends[k] - ends[k - 1];
                access.store(segment + k, 0, held[ends[k] & -uint32(own != 0)], own);
            }
            carry = held[last < count ? count : 0];
            row += count, segment += ended;
        }
    }
    if (!tile.is_last) reinterpret_cast<Acc*>(carries)[group] = carry;
}
