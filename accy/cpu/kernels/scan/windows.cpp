// Moving windows in one pass. Each segment is cut into blocks as long as the window, so a window
// joins a suffix of one block and a prefix of the next. A tile takes the blocks that start in it.

#include "shared/edges.h"

constexpr Index AHEAD = 512;  // Cells are prefetched so many early.

#define EACH_COLUMN VECTORISED for (Index c = 0; c < columns; c++)

KERNEL {
    Access access = ACCESS;
    const Edges edges = EDGES;
    const Index bands = ceil_div(width, BAND), left = group % bands * BAND;
    const Index columns = bands == 1 ? width : lesser(width - left, BAND);
    const Index top = group / bands * height, bottom = lesser(top + height, rows);
    // Four buffers, of one block each. A suffix leaves out its own row, and `earlier` has the
    // suffixes of the block before.
    Acc* const elements = reinterpret_cast<Acc*>(scratch) + worker * room;
    Acc* const prefixes = elements + window * BAND;
    Acc *suffixes = prefixes + window * BAND, *earlier = suffixes + window * BAND;

    auto each_cell = [&](Index length, auto visit) {
        if (BAND == 1) return along_a_row(0, length, [&](Index i) { visit(i, 0); });
        NOT_UNROLLED for (Index i = 0; i < length; i++) EACH_COLUMN visit(i, c);
    };
    auto scan_block = [&](Index first, Index length) {
        for (Index i = 0; i < length; i += ceil_div(8, BAND)) {
            const Index later = lesser(first + i + length + ceil_div(AHEAD, BAND), rows - 1);
            access.prefetch(later, left), access.prefetch_results(later, left);
        }
        each_cell(length, [&](Index i, Index c) {
            elements[i * BAND + c] = access.load(first + i, left + c);
        });
        Acc* const spare = earlier;
        earlier = suffixes, suffixes = spare;
        Acc prefix[BAND], suffix[BAND];
        EACH_COLUMN prefix[c] = suffix[c] = identity();
        // One loop goes both ways, so that the two chains overlap.
        NOT_UNROLLED for (Index i = 0, k = (length - 1) * BAND; i < length * BAND; i += BAND, k -= BAND) {
            EACH_COLUMN {
                prefixes[i + c] = prefix[c] = combine(prefix[c], elements[i + c]);
                suffixes[k + c] = suffix[c];
                suffix[c] = combine(elements[k + c], suffix[c]);
            }
        }
    };
    auto store_block = [&](Index first, Index length, bool is_first) {
        each_cell(length, [&](Index i, Index c) {
            const Acc prefix = prefixes[i * BAND + c];
            const Acc total = is_first ? prefix : combine(earlier[i * BAND + c], prefix);
            access.store(first + i, left + c, total, is_first ? i + 1 : window);
        });
    };

    // The rows before the first edge, and from the last on, are in no segment.
    for (Index edge = edges.search(top + 1), row = top; row < bottom; edge++) {
        const Index end = edge <= segments ? greater(edges[edge], row) : rows;
        if (!edge || edge > segments) {
            for (; row < lesser(end, bottom); row++) {
                EACH_COLUMN access.store(row, left + c, identity(), 0);
            }
            continue;
        }
        const Index begin = lesser(edges[edge - 1], row), stop = lesser(end, bottom);
#ifdef SHORT_WINDOW
        // A block would fill no vector, so after the first, each window is combined row by row.
        if (row == begin) {
            scan_block(row, lesser(end - row, window));
            store_block(row, lesser(end - row, window), true);
        }
        const Index first = lesser(greater(row, begin + SHORT_WINDOW), stop);
        each_cell(stop - first, [&](Index i, Index c) {
            Acc total = access.load(first + i, left + c);
            _Pragma("GCC unroll 8") for (Index k = 1; k < SHORT_WINDOW; k++) {
                total = combine(access.load(first + i - k, left + c), total);
            }
            access.store(first + i, left + c, total, window);
        });
#else
        Index first = row == begin ? row : begin + ceil_div(row - begin, window) * window;
        if (first > begin && first < stop) scan_block(first - window, window);
        for (; first < stop; first += window) {
            const Index length = lesser(end - first, window);
            scan_block(first, length);
            if (first == begin) store_block(first, length, true);
            else store_block(first, length, false);
        }
#endif
        row = end;
    }
}
