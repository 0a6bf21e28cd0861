// Scans and reductions of a run of neighbouring rows, which fits the first-level cache.
//
// The scan is Brent and Kung's. The up-sweep combines neighbouring rows in fours, and then the
// results in pairs, level by level. The down-sweep gives each the prefix before it. Every step is a
// loop that vectorises, for any operator, and the order of combining is the same on every
// processor.

#include "shared/lanes.h"

constexpr Index RUN = 2048;
// Rows are fetched this early, as the processor's own prefetching stops at each page's end.
constexpr Index AHEAD = 1024;

#define EACH_OF_FOUR(k) _Pragma("GCC unroll 4") for (int k = 0; k < 4; k++)

// Marks an accumulator as holding an element, so that the compiler drops the operator's tests of
// whether it is empty.
inline Acc not_empty(Acc cell) {
#ifdef HOLDS_ANY
    cell.HOLDS_ANY = 1;
#endif
    return cell;
}

template <bool HAS_HEADS>
class Run {
  public:
    void clear_heads() { __builtin_memset(heads, 0, sizeof heads); }
    // Flags row i as a head. There is room for i to be RUN, one past the last row.
    void set_head(Index i) { reinterpret_cast<uint8*>(heads)[i] = 0xff; }

    // Calls `visit` with each row's position, exclusive prefix and inclusive prefix. Returns the
    // last inclusive prefix.
    template <class RowAt, class Visit>
    Acc scan(Index count, Acc carry, RowAt row_at, Visit visit) {
        const Index quads = count / 4;
        fill(quads, row_at, GAP, QUADS);
        // The padding after the last quad affects no prefix, so it too can be marked as not empty.
        sweep_down(sweep_up<true>(GAP, QUADS), carry);
        auto step = [&](Index i, Mask is_head, Acc earlier) {
            Acc own = row_at(i), later = select(is_head, own, combine(earlier, own));
            visit(i, select(is_head, identity(), earlier), later);
            return later;
        };
        VECTORISED for (Index q = 0; q < quads; q++) {
            Acc prefix = cells[GAP + q - 1];
            EACH_OF_FOUR(k) prefix = step(4 * q + k, is_head(q, k), prefix);
        }
        carry = cells[GAP + quads - 1];
        NOT_UNROLLED for (Index i = 4 * quads; i < count; i++) {
            carry = step(i, is_head(quads, i % 4), carry);
        }
        return carry;
    }

    // The aggregate of the rows [begin, end). It calls `fetch` with its position, for prefetching.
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
                part = total_of(in_lanes(count, own_row, [&](Index i) { fetch(begin + i); }));
            } else {
                Run<false> run;
                count -= count % 4;
                Index at = GAP, room = QUADS;  // The highest level that has room for the quads.
                for (; room / 2 >= count / 4; room /= 2) at += room + GAP;
                run.fill(count / 4, own_row, at, room);
                const Index top = count == RUN ? run.template sweep_up<true>(GAP, QUADS)
                                               : run.template sweep_up<false>(at, room);
                for (Index i = 0; i < TOP; i++) part = combine(part, run.cells[top + i]);
            }
            total = combine(total, part);
        }
        return total;
    }

    // The fewest rows that vectors reduce faster than a plain loop does.
    static constexpr Index SHORTEST = COMMUTATIVE ? LANES : RUN / 8;

  private:
    template <bool>
    friend class Run;

    // The tree's levels follow one another in `cells`, from QUADS cells down to TOP. The cell just
    // before each level holds the carry.
    static constexpr Index QUADS = RUN / 4, TOP = 16, GAP = 16, ROOM = 2 * QUADS + 8 * GAP;
    Cells<ROOM> cells;
    Cells<ROOM - QUADS> firsts;  // The first cell of each pair, kept for the down-sweep.
    alignas(64) Mask flags[ROOM], first_flags[ROOM - QUADS];
    alignas(64) uint32 heads[QUADS + 1];  // The head flags, a byte for each row.

    Mask is_head(Index quad, int k) const {
        return HAS_HEADS ? Mask(heads[quad] << 8 * (3 - k)) >> 31 : 0;
    }

    template <class RowAt>
    void fill(Index quads, RowAt row_at, Index at, Index room) {
        VECTORISED for (Index q = 0; q < quads; q++) {
            Acc total = {};
            EACH_OF_FOUR(k) {
                Acc own = row_at(4 * q + k);
                total = k ? select(is_head(q, k), own, combine(total, own)) : own;
            }
            cells.set(at + q, total);
        }
        for (Index q = quads; q < room; q++) cells.set(at + q, identity());
        for (Index q = 0; HAS_HEADS && q < QUADS; q++) flags[GAP + q] = heads[q] ? -1 : 0;
    }

    // The up-sweep, from the level of `room` cells that starts at `at`. Returns where the top level
    // starts.
    template <bool IS_FULL>
    Index sweep_up(Index at, Index room) {
        NOT_UNROLLED for (Index pairs = room / 2; pairs >= TOP; pairs /= 2) {
            const Index above = at + 2 * pairs + GAP;
            VECTORISED for (Index i = 0; i < (pairs & -TOP); i++) {
                Acc first = cells[at + 2 * i], second = cells[at + 2 * i + 1];
                if (IS_FULL) first = not_empty(first), second = not_empty(second);
                Mask first_flag = HAS_HEADS ? flags[at + 2 * i] : 0;
                Mask second_flag = HAS_HEADS ? flags[at + 2 * i + 1] : 0;
                firsts.set(above - QUADS + i, first);
                cells.set(above + i, select(second_flag, second, combine(first, second)));
                if (HAS_HEADS) first_flags[above - QUADS + i] = first_flag;
                if (HAS_HEADS) flags[above + i] = first_flag | second_flag;
            }
            at = above;
        }
        return at;
    }

    void sweep_down(Index at, Acc carry) {
        // The carry joins each prefix just once, so a sum's rounding errors do not pile up.
        Acc own = not_empty(cells[at]);
        Mask is_cut = 0;
        NOT_UNROLLED for (Index i = 0; i < TOP; i++) {
            const Mask has_head = HAS_HEADS ? flags[at + i] : 0;
            const Acc cell = not_empty(cells[at + i]);
            if (i) own = select(has_head, cell, combine(own, cell));
            is_cut |= has_head;
            cells.set(at + i, select(is_cut, own, combine(carry, own)));
        }
        NOT_UNROLLED for (Index pairs = TOP; pairs < QUADS; pairs *= 2) {
            const Index below = at - 2 * pairs - GAP;
            cells.set(at - 1, carry);
            VECTORISED for (Index i = 0; i < (pairs & -TOP); i++) {
                Acc first = not_empty(firsts[at - QUADS + i]), second = not_empty(cells[at + i]);
                Acc joined = combine(cells[at + i - 1], first);
                cells.set(below + 2 * i,
                          select(HAS_HEADS ? first_flags[at - QUADS + i] : 0, first, joined));
                cells.set(below + 2 * i + 1, second);
            }
            at = below;
        }
        cells.set(GAP - 1, carry);
    }
};
