// Reduces some short segments that follow one another, with no branch on their lengths.

#include "shared/edges.h"
#include "shared/run.h"

class ShortSegments {
  public:
    Index count;

    uint32 rows() const { return ends[count]; }
    uint32 length(Index k) const { return ends[k + 1] - ends[k]; }

    // Takes as many segments from `first` as fit in a run. Segment `first` has the rows
    // [begin, end).
    void find(Edges edges, Index first, Index end_segment, Index begin, Index end, Index end_row) {
        const uint32 room = lesser(end_row - begin, RUN);
        const Index most = lesser(end_segment - first, RUN);
        ends[0] = 0, ends[1] = end - begin, count = 1;
        for (; count + LANES <= most; count += LANES) {
            edges.prefetch(first + count + AHEAD / 4), edges.prefetch(first + count + AHEAD / 4 + 8);
            if (edges[first + count + LANES] - begin > room) break;
            edges.copy_distances<LANES>(first + count + 1, begin, room, ends + count + 1);
        }
        for (Index next; count < most && (next = edges[first + count + 1] - begin) <= room;) {
            ends[++count] = next;
        }
    }

#if IS_CHEAP
    // Each segment gets whole vectors, in which the lanes past its end are masked. That wastes many
    // lanes, which only an operator of a few instructions can afford.
    template <class RowAt, class Fetch>
    void reduce(Index begin, RowAt row_at, Fetch fetch) {
        Held held;
        along_a_row(0, rows(), [&](Index i) { held.set(i, narrowed(row_at(begin + i))); });
        for (Index k = count; k < count + LANES; k++) ends[k + 1] = ends[count];
        for (Index first = 0, fetched = 0; first < count; first += LANES) {
            for (; fetched < ends[first + LANES]; fetched += LANES) {
                fetch(begin + fetched + rows() - lesser(rows(), AHEAD));
            }
            int32 longest = 0;
            EACH_LANE(k) longest = int32(length(first + k)) > longest ? length(first + k) : longest;
            if (longest <= TINY) with_a_lane_each(held, first, longest);
            else with_vectors_each(held, first);
        }
    }
    Acc total(Index k) const { return widened(totals[k]); }

  private:
    using Held = Cells<RUN + 2 * LANES, Part>;
    static constexpr int32 TINY = 4;
    Cells<RUN + LANES, Part> totals;

    // These two reduce LANES segments.
    void with_a_lane_each(const Held& held, Index first, int32 longest) {
        Lanes lanes;
        lanes.clear();
        NOT_UNROLLED for (int32 i = 0; i < longest; i++) {
            EACH_LANE(k) {
                const Part row = held[Index(ends[first + k]) + i];
                lanes.set(k, combine(lanes[k], or_identity(i < int32(length(first + k)), row)));
            }
        }
        EACH_LANE(k) totals.set(first + k, lanes[k]);
    }

    void with_vectors_each(const Held& held, Index first) {
        // If many need a second vector, all get one, which spares a mispredicted branch.
        const int32 fewest_read = ends[first + LANES] - ends[first] > 8 * LANES ? 2 * LANES : 0;
        Cells<LANES * LANES, Part> all;
        NOT_UNROLLED for (Index k = 0; k < LANES; k++) {
            const Index top = ends[first + k];
            const int32 size = length(first + k);
            auto row_at = [&](int32 i, Index c) {
                return or_identity(LANE_NUMBERS[c] < size - i, held[top + i + c]);
            };
            Lanes lanes;
            EACH_LANE(c) lanes.set(c, row_at(0, c));
            const int32 read = size > fewest_read ? size : fewest_read;
            NOT_UNROLLED for (int32 i = LANES; i < read; i += LANES) {
                EACH_LANE(c) lanes.set(c, combine(lanes[c], row_at(i, c)));
            }
            EACH_LANE(c) all.set(LANES * k + c, lanes[c]);
        }
        total_each<LANES>(all, [&](Index k, Part total) { totals.set(first + k, total); });
    }
#else
    // Each lane takes a stretch of the rows in turn, and starts afresh at each head. That leaves
    // each segment's total at its last row, except for its rows in earlier lanes, which the last
    // loop adds.
    template <class RowAt, class Fetch>
    void reduce(Index begin, RowAt row_at, Fetch fetch) {
        prefixes.set(RUN, identity());
        stretch = ceil_div(rows(), LANES);
        if (!stretch) return;
        uint8 heads[RUN + 1];
        __builtin_memset(heads, 0, stretch * LANES);
        uint32 firsts[RUN + 1];
        along_a_row(0, count + 1, [&](Index k) {
            firsts[k] = place_of(ends[k]), lasts[k] = place_of(ends[k] - 1);
        });
        for (Index k = 0; k <= count; k++) heads[firsts[k]] = 1;
        Cells<LANES> lanes;
        lanes.clear();
        uint32 before_a_head[LANES] = {}, is_open[LANES];
        EACH_LANE(c) is_open[c] = 1;
        NOT_UNROLLED for (Index i = 0; i < stretch; i++) {
            fetch(begin + i * LANES + rows() - lesser(rows(), AHEAD));
            EACH_LANE(c) {
                const Acc own = row_at(begin + lesser(c * stretch + i, rows() - 1));
                const bool is_head = heads[i * LANES + c];
                lanes.set(c, select(-Mask(is_head | !i), own, combine(lanes[c], own)));
                prefixes.set(i * LANES + c, lanes[c]);
                before_a_head[c] += is_open[c] &= !is_head;
            }
        }
        NOT_UNROLLED for (Index c = 1; c < LANES; c++) {
            if (!before_a_head[c]) continue;
            const Index last = (before_a_head[c] - 1) * LANES + c;
            prefixes.set(last, combine(prefixes[(stretch - 1) * LANES + c - 1], prefixes[last]));
        }
    }
    Acc total(Index k) const { return prefixes[length(k) && stretch ? lasts[k + 1] : RUN]; }

  private:
    Index stretch;
    Cells<RUN + 1> prefixes;  // The lanes' rows are interleaved. The last is for an empty segment.
    uint32 lasts[RUN + 1];    // The place among those of each segment's last row.

    uint32 place_of(uint32 row) const {
        // Floats divide exactly enough for so few rows, and in vectors.
        const uint32 lane = int32((int32(row & 0xffff) + 0.5f) / int32(stretch));
        return lane < LANES ? (row - lane * stretch) * LANES + lane : RUN;
    }
#endif
    // If another thread changes the offsets, these may decrease, but they stay within the run.
    uint32 ends[RUN + LANES + 1];  // Counted from the first row.
};
