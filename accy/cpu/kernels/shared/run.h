// Scans and reductions of a run of neighbouring rows, which fits the first-level cache.
//
// A scan combines neighbours in fours, then those in pairs, and those pairs in pairs. On the way
// back, it gives each the prefix before it (Brent and Kung). Every step is a loop that vectorises,
// for any operator, and the order of combining is the same on every processor. Each prefix that the
// way back works out is settled against the next one, so a sum of weights never falls.

#include "shared/cells.h"

constexpr Index RUN = 2048;
// Rows are fetched this early, as the processor's own prefetching stops at each page's end.
constexpr Index AHEAD = 1024;

#define EACH_OF_FOUR(k) _Pragma("GCC unroll 4") for (int k = 0; k < 4; k++)

template <bool HAS_HEADS>
class Run {
  public:
    void clear_heads() { __builtin_memset(heads, 0, sizeof heads); }
    // The row may be the one just past the run.
    void set_head(Index i) { reinterpret_cast<uint8*>(heads)[i] = 0xff; }

    // The last prefix that `scan` would find from the identity. Only whole quads count.
    template <class RowAt>
    Acc total(Index count, RowAt row_at) {
        fill(count / 4, row_at);
        sweep_up();
        return cells[TOP_AT + TOP - 1];
    }

    // Shows `visit` each row's place, and its exclusive and inclusive prefix. Returns the last.
    // `start` is the prefix before the run, and `after_start` puts it before the run's own prefix.
    template <class AfterStart, class RowAt, class Visit>
    Acc scan(Index count, Acc start, AfterStart after_start, RowAt row_at, Visit visit) {
        const Index quads = count / 4;
        fill(quads, row_at);
        sweep_up();
        sweep_down(start, after_start);
        VECTORISED for (Index q = 0; q < quads; q++) {
            Acc own[4], prefixes[5];
            EACH_OF_FOUR(k) own[k] = row_at(4 * q + k);
            prefixes[0] = cells[GAP + q - 1];
            EACH_OF_FOUR(k) {
                prefixes[k + 1] = select(is_head(q, k), own[k], combine(prefixes[k], own[k]));
            }
            prefixes[4] = cells[GAP + q];
            _Pragma("GCC unroll 3") for (int k = 3; k > 0; k--) {
                prefixes[k] = settled(prefixes[k], is_head(q, k), own[k], prefixes[k + 1]);
            }
            EACH_OF_FOUR(k) {
                visit(4 * q + k, select(is_head(q, k), identity(), prefixes[k]), prefixes[k + 1]);
            }
        }
        Acc carry = cells[GAP + quads - 1];
        NOT_UNROLLED for (Index i = 4 * quads; i < count; i++) {
            const Mask has_head = is_head(quads, i % 4);
            const Acc own = row_at(i), earlier = select(has_head, identity(), carry);
            visit(i, earlier, carry = select(has_head, own, combine(carry, own)));
        }
        return carry;
    }

    // The rows from `begin` up to `end`, combined. It tells `fetch` how far it has got.
    template <class RowAt, class Fetch>
    static Acc reduce(Index begin, Index end, RowAt row_at, Fetch fetch) {
        Acc total = identity();
        for (Index count; begin < end; begin += count) {
            count = lesser(end - begin, RUN);
            auto own_row = [&](Index i) { return row_at(begin + i); };
            Acc part = identity();
            if (count < SHORTEST) {
                NOT_UNROLLED for (Index i = 0; i < count; i++) part = combine(part, own_row(i));
            } else if constexpr (COMMUTATIVE) {
                part = reduce_in_lanes(count, own_row, [&](Index i) { fetch(begin + i); });
            } else {
                count -= count % 4;
                Run<false> run;
                part = run.total(count, own_row);
            }
            total = combine(total, part);
        }
        return total;
    }

    static constexpr Index LANES = 16;
    static constexpr Index SHORTEST = COMMUTATIVE ? LANES : RUN / 8;  // That vectors reduce faster.

  private:
    // The levels follow one another, down to TOP cells. A gap before each holds the carry.
    static constexpr Index QUADS = RUN / 4, TOP = 16, GAP = 16, ROOM = 2 * QUADS + 8 * GAP;
    static constexpr Index TOP_AT = 2 * (QUADS - TOP) + GAP * __builtin_ctz(2 * QUADS / TOP);
    Cells<ROOM> cells;
    Cells<ROOM - QUADS> firsts, seconds;  // Of each pair. Only `settled` reads the second.
    alignas(64) Mask flags[ROOM], first_flags[ROOM - QUADS], second_flags[ROOM - QUADS];
    alignas(64) uint32 heads[QUADS + 1];  // A byte for each row.

    Mask is_head(Index quad, int k) const {
        return HAS_HEADS ? Mask(heads[quad] << 8 * (3 - k)) >> 31 : 0;
    }

    // The prefix before some rows, held to the prefix after them unless they have a head.
    static Acc settled(Acc prefix, Mask has_head, Acc rows, Acc end) {
        return MONOTONE ? select(has_head, prefix, settle(prefix, identity(), rows, end)) : prefix;
    }

    template <class RowAt>
    void fill(Index quads, RowAt row_at) {
        VECTORISED for (Index q = 0; q < quads; q++) {
            Acc total = {};
            EACH_OF_FOUR(k) {
                Acc own = row_at(4 * q + k);
                total = k ? select(is_head(q, k), own, combine(total, own)) : own;
            }
            cells.set(GAP + q, total);
        }
        for (Index q = quads; q < QUADS; q++) cells.set(GAP + q, identity());
        for (Index q = 0; HAS_HEADS && q < QUADS; q++) flags[GAP + q] = heads[q] ? -1 : 0;
    }

    // It leaves the run's own prefixes in the top level.
    void sweep_up() {
        Index at = GAP;
        NOT_UNROLLED for (Index pairs = QUADS / 2; pairs >= TOP; pairs /= 2) {
            const Index above = at + 2 * pairs + GAP;
            VECTORISED for (Index i = 0; i < (pairs & -TOP); i++) {
                Acc first = cells[at + 2 * i], second = cells[at + 2 * i + 1];
                Mask first_flag = HAS_HEADS ? flags[at + 2 * i] : 0;
                Mask second_flag = HAS_HEADS ? flags[at + 2 * i + 1] : 0;
                firsts.set(above - QUADS + i, first);
                cells.set(above + i, select(second_flag, second, combine(first, second)));
                if (HAS_HEADS) first_flags[above - QUADS + i] = first_flag;
                if (HAS_HEADS) flags[above + i] = first_flag | second_flag;
                if (MONOTONE) seconds.set(above - QUADS + i, second);
                if (MONOTONE && HAS_HEADS) second_flags[above - QUADS + i] = second_flag;
            }
            at = above;
        }
        NOT_UNROLLED for (Index i = at + 1; i < at + TOP; i++) {
            const Mask has_head = HAS_HEADS ? flags[i] : 0;
            cells.set(i, select(has_head, cells[i], combine(cells[i - 1], cells[i])));
        }
    }

    // The start joins each prefix just once, so a sum's rounding errors do not pile up.
    template <class AfterStart>
    void sweep_down(Acc start, AfterStart after_start) {
        Index at = TOP_AT;
        Mask is_cut = 0;
        NOT_UNROLLED for (Index i = at; i < at + TOP; i++) {
            is_cut |= HAS_HEADS ? flags[i] : 0;
            cells.set(i, select(is_cut, cells[i], after_start(cells[i])));
        }
        NOT_UNROLLED for (Index pairs = TOP; pairs < QUADS; pairs *= 2) {
            const Index below = at - 2 * pairs - GAP;
            cells.set(at - 1, start);
            VECTORISED for (Index i = 0; i < (pairs & -TOP); i++) {
                const Index pair = below + 2 * i;
                const Acc first = firsts[at - QUADS + i], end = cells[at + i];
                const Mask first_flag = HAS_HEADS ? first_flags[at - QUADS + i] : 0;
                const Acc middle = select(first_flag, first, combine(cells[at + i - 1], first));
                const Mask second_flag = HAS_HEADS ? second_flags[at - QUADS + i] : 0;
                cells.set(pair, settled(middle, second_flag, seconds[at - QUADS + i], end));
                cells.set(pair + 1, end);
            }
            at = below;
        }
        cells.set(GAP - 1, start);
    }

    // The last turn goes back over some rows to stay within them, and leaves those out.
    template <class RowAt, class Fetch>
    static Acc reduce_in_lanes(Index count, RowAt row_at, Fetch fetch) {
        Cells<LANES> lanes;
        const int repeated = -count % LANES;
        ROLLED for (int k = 0; k < int(LANES); k++) {
            lanes.set(k, select((k - repeated) >> 31, identity(), row_at(count - LANES + k)));
        }
        for (Index first = 0; first + LANES < count; first += LANES) {
            fetch(first);
            ROLLED for (Index k = 0; k < LANES; k++) {
                lanes.set(k, combine(lanes[k], row_at(first + k)));
            }
        }
        ROLLED for (Index k = 0; k < 8; k++) lanes.set(k, combine(lanes[k], lanes[k + 8]));
        ROLLED for (Index k = 0; k < 4; k++) lanes.set(k, combine(lanes[k], lanes[k + 4]));
        return combine(combine(lanes[0], lanes[2]), combine(lanes[1], lanes[3]));
    }
};
