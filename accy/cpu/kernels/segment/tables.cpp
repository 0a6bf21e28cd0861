// Reductions by ids, with no sort. Each of a fixed number of parts of the rows fills a table of its
// own, and the tables are then combined in order. The last entry of each is for ids out of range.

#include "shared/lanes.h"

// A segment's fields and its count of rows lie together.
struct Entry {
#define DECLARE_FIELD(name, type) type name;
    FIELDS(DECLARE_FIELD)
#if COUNTED
    uint32 count;
    Index rows() const { return count; }
    void add_rows(uint32 more) { count += more; }
#else
    Index rows() const { return 0; }
    void add_rows(uint32) {}
#endif
    Acc total() const {
#define FIELD(name, type) name,
        return {FIELDS(FIELD)};
    }
    void add(Acc cell, uint32 more) {
        cell = combine(total(), cell), add_rows(more);
#define ASSIGN(name, type) name = cell.name;
        FIELDS(ASSIGN)
    }
    static Entry empty() {
#define NEUTRAL(name, type) identity().name,
        return {FIELDS(NEUTRAL)};
    }
};

inline Entry* first_entry(const void* tables) {
    return reinterpret_cast<Entry*>((Index(tables) + 63) & -64);
}

#ifdef FILL_TABLES

constexpr Index RUN = 512, STRETCH = LANES;
// Rows with one id would each wait for the last to be stored. So they take turns among several
// copies of the table, if that is small.
constexpr Index COPIES = 4, FEW = 8192 / sizeof(Entry) + 1;

KERNEL {
    Access access = ACCESS;
    const Index entries = segments + 1, height = ceil_div(rows, groups);
    const Index end = lesser((group + 1) * height, rows);
    const bool has_copies = entries <= FEW && height >= 64 * entries;
    const bool is_uncached = entries * sizeof(Entry) > 1 << 20;
    Entry spare[(COPIES - 1) * FEW];
    Entry *const table = first_entry(tables) + group * entries, *copies[COPIES];
    for (Index k = 0; k < COPIES; k++) {
        copies[k] = k && has_copies ? spare + (k - 1) * entries : table;
        for (Index id = 0; (!k || has_copies) && id < entries; id++) copies[k][id] = Entry::empty();
    }
    for (Index first = group * height; first < end; first += RUN) {
        // The loads are vectorised, in a loop of their own. The run is padded with the spare id.
        const Index count = lesser(end - first, RUN);
        Cells<RUN + STRETCH> held;
        uint32 own[RUN + 2 * STRETCH], greatest = 0;
        along_a_row(0, count, [&](Index i) {
            own[i] = lesser(ids[first + i], segments);
            held.set(i, access.load(first + i, 0));
        });
        for (Index i = 0; i < count; i++) greatest = own[i] > greatest ? own[i] : greatest;
        if (greatest == segments) hazards |= STRAY;
        for (Index i = 0; i < 2 * STRETCH; i++) own[count + i] = segments;
        for (Index i = 0; i < STRETCH; i++) held.set(count + i, identity());
        NOT_UNROLLED for (Index top = 0; top < count; top += STRETCH) {
            const Index later = lesser(first + top + 2 * RUN, rows - 1);
            access.prefetch(later, 0);
            prefetched(ids + later), prefetched(ids + lesser(later + STRETCH / 2, rows - 1));
            uint32 differences = 0;
            EACH_LANE(k) differences |= own[top + k] ^ own[top];
            if (!differences) {  // As is usual if the ids are sorted.
                Cells<STRETCH> lanes;
                EACH_LANE(k) lanes.set(k, held[top + k]);
                table[own[top]].add(total_of(lanes), STRETCH);
                continue;
            }
            for (Index i = top; is_uncached && i < top + STRETCH; i++) {
                prefetched(table + own[i + STRETCH]);
            }
            NOT_UNROLLED for (Index i = top; i < top + STRETCH; i += COPIES) {
                _Pragma("GCC unroll 4") for (Index k = 0; k < COPIES; k++) {
                    copies[k][own[i + k]].add(held[i + k], 1);
                }
            }
        }
    }
    NOT_UNROLLED for (Index k = 1; has_copies && k < COPIES; k++) {
        for (Index id = 0; id < segments; id++) {
            table[id].add(copies[k][id].total(), copies[k][id].rows());
        }
    }
}

#elif defined(FILL_RANGES)

// A table that is large beside the rows is the only one, so several threads share it. Each takes a
// range of the ids, and passes over the other rows. The bits do not depend on the number of ranges.
constexpr Index RUN = 2048, AHEAD = 16;

KERNEL {
    Access access = ACCESS;
    const Index share = ceil_div(segments, groups), least = lesser(group * share, segments);
    const Index span = lesser(share, segments - least);
    Entry* const table = first_entry(tables) + least;
    for (Index id = 0; id < span; id++) table[id] = Entry::empty();
    for (Index first = 0; first < rows; first += RUN) {
        const Index length = lesser(rows - first, RUN);
        uint32 own[RUN], places[RUN + 1], greatest = 0, wanted = 0;
        along_a_row(0, length, [&](Index i) { own[i] = lesser(ids[first + i], segments); });
        for (Index i = 0; i < length; i++) {
            greatest = own[i] > greatest ? own[i] : greatest;
            wanted += (own[i] -= uint32(least)) < uint32(span);
        }
        if (greatest == segments) hazards |= STRAY;
        Index count = 0;
        for (Index i = 0; wanted && i < length; i++) places[count] = i, count += own[i] < span;
        NOT_UNROLLED for (Index k = 0; k < count; k++) {
            prefetched(table + own[places[lesser(k + AHEAD, count - 1)]]);
            table[own[places[k]]].add(access.load(first + places[k], 0), 1);
        }
    }
}

#else

KERNEL {
    Access access = ACCESS;
    const Index begin = group * STRIPE, count = lesser(segments - begin, STRIPE);
    Cells<STRIPE> totals;
    Index lengths[STRIPE];
    for (Index k = 0; k < count; k++) totals.set(k, identity()), lengths[k] = 0;
    for (Index part = 0; part < parts; part++) {
        const Entry* table = first_entry(tables) + part * (segments + 1) + begin;
        for (Index k = 0; k < count; k++) {
            totals.set(k, combine(totals[k], table[k].total())), lengths[k] += table[k].rows();
        }
    }
    VECTORISED for (Index k = 0; k < count; k++) access.store(begin + k, 0, totals[k], lengths[k]);
}

#endif
