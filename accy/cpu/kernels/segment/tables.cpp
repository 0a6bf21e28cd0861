// Reductions by ids, with no sort. Each of a fixed number of parts of the rows fills a table of its
// own, and the tables are then combined in order. The last cell of each is for ids out of range.

#include "shared/cells.h"

#ifdef FILL_TABLES

constexpr Index AHEAD = 32;  // A large table is not in the cache, so its cells are fetched early.
constexpr Index LINE = 64 / sizeof(ids_Element);

KERNEL {
    Access access = ACCESS;
    Acc* table = reinterpret_cast<Acc*>(tables) + group * (segments + 1);
    auto* lengths = counts + COUNTED * group * (segments + 1);
    for (Index id = 0; id <= segments; id++) table[id] = identity();
    for (Index id = 0; COUNTED && id <= segments; id++) lengths[id] = 0;
    auto id_of = [=](Index row) { return lesser(read_once(ids + row), segments); };
    const Index height = ceil_div(rows, groups), end = lesser((group + 1) * height, rows);
    const Index fetched = segments * sizeof(Acc) > 1 << 19 ? greater(end, AHEAD) - AHEAD : 0;
    for (Index first = group * height; first < end; first += LINE) {
        // The processor's own prefetching stops at each page's end.
        prefetched(ids + lesser(first + 128 * LINE, rows - 1));
        for (Index row = first; row < lesser(first + LINE, end); row++) {
            if (row < fetched) __builtin_prefetch(table + id_of(row + AHEAD), 1);
            const Index id = id_of(row);
            table[id] = combine(table[id], access.load(row, 0));
            if (COUNTED) lengths[id]++;
        }
    }
}

#else

KERNEL {
    Access access = ACCESS;
    const Index begin = group * STRIPE, count = lesser(segments - begin, STRIPE);
    Cells<STRIPE> totals;
    Index lengths[STRIPE] = {};
    totals.clear();
    for (Index part = 0; part < parts; part++) {
        const Index first = part * (segments + 1) + begin;
        const Acc* table = reinterpret_cast<const Acc*>(tables) + first;
        for (Index k = 0; k < count; k++) totals.set(k, combine(totals[k], table[k]));
        for (Index k = 0; COUNTED && k < count; k++) lengths[k] += counts[first + k];
    }
    VECTORISED for (Index k = 0; k < count; k++) access.store(begin + k, 0, totals[k], lengths[k]);
}

#endif
