// Stable sorts of lines of `rows` elements, or of the pieces that `cuts` makes of each line. One
// thread sorts a whole piece.

#include "sort/ranks.h"

KERNEL {
    Pair* const all = reinterpret_cast<Pair*>(room);
    auto finish = [=](Index line, Index row, Key key, Index from) {
#ifdef HAS_order
        order[line + row] = from;
#endif
#ifdef HAS_y
        y[line + row] = element_of(key, x + line + from);
#endif
    };
    auto sort_piece = [&](Index line, Index first, Index size) {
        const x_Element* const own = x + line + first;
        if (size <= MOST_RANKED) {
            const Ranked ranked(size, [=](Index i) { return key_of(own[i], 0); });
            NOT_UNROLLED for (Index i = 0; i < size; i++) {
                finish(line, first + i, ranked.keys[ranked.order[i]], first + ranked.order[i]);
            }
            return;
        }
        Pair* const pairs = all + 2 * (size <= warm ? worker * warm : workers * warm + line + first);
        for (Index i = 0; i < size; i++) pairs[i] = {key_of(own[i], 0), uint32(first + i)};
        sort(pairs, pairs + size, size);
        for (Index i = 0; i < size; i++) finish(line, first + i, pairs[i].key, pairs[i].index);
    };

    const Index begin = group * height, end = lesser(begin + height, count);
    for (Index line = begin / rows * rows; line < end; line += rows) {
#ifdef HAS_cuts
        Index piece = 0;
        for (Index high = pieces; piece < high && line < begin;) {
            const Index middle = (piece + high) / 2;
            if (line + cuts[middle] < begin) piece = middle + 1;
            else high = middle;
        }
        for (; piece < pieces && line + cuts[piece] < end; piece++) {
            sort_piece(line, cuts[piece], cuts[piece + 1] - cuts[piece]);
        }
#else
        if (line >= begin) sort_piece(line, 0, rows);
#endif
    }
}
