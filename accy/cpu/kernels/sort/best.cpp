// The indices of the first `kept` of each line's stable sort. Little more than those is sorted.
//
// The line is dealt out to at least twice `kept` piles, and the piles are ranked by their best
// keys. At least `kept` keys are as good as the best of pile number `kept`, so no worse key is
// wanted.

#include "sort/ranks.h"

constexpr Index MOST_PILES = 2048, CHUNK = 32;

inline Key worst_wanted(const x_Element* line, Index length, Index kept, Pair* room) {
    const Index piles = 16 * ceil_div(2 * kept, 16);
    if (piles > MOST_PILES || 2 * piles > length) return ~Key(0);
    Key bests[MOST_PILES];
    for (Index pile = 0; pile < piles; pile++) bests[pile] = ~Key(0);
    for (Index first = 0; first + piles <= length; first += piles) {
        NOT_UNROLLED for (Index left = 0; left < piles; left += 16) {
            prefetched(line + lesser(first + left + 1024, length - 1));
            IN_LANES(16) for (Index k = 0; k < 16; k++) {
                const Key key = key_of(line[first + left + k], 0), best = bests[left + k];
                bests[left + k] = key < best ? key : best;
            }
        }
    }
    if (piles <= MOST_RANKED) {
        const Ranked ranked(piles, [&](Index pile) { return bests[pile]; });
        return ranked.keys[ranked.order[kept - 1]];
    }
    for (Index pile = 0; pile < piles; pile++) room[pile] = {bests[pile], 0};
    sort(room, room + piles, piles);
    return room[kept - 1].key;
}

// Lists the keys that are no worse than `worst`, in their order, and counts them.
inline Index list_wanted(const x_Element* line, Index length, Key worst, Pair* pairs) {
    Index count = 0;
    for (Index next = 0; next < length; next += CHUNK) {
        const Index first = lesser(next, length - CHUNK);  // The last chunk is moved back to fit.
        Key keys[CHUNK];
        uint32 wanted = 0;
        IN_LANES(CHUNK) for (Index k = 0; k < CHUNK; k++) {
            keys[k] = key_of(line[first + k], 0);
            wanted |= uint32(keys[k] <= worst) << uint32(k);
        }
        for (wanted &= ~0u << (next - first); wanted; wanted &= wanted - 1) {
            const Index k = __builtin_ctz(wanted);
            pairs[count++] = {keys[k], uint32(first + k)};
        }
    }
    return count;
}

KERNEL {
    Pair* const pairs = reinterpret_cast<Pair*>(room) + 2 * worker * rows;
    for (Index number = group * height; number < lesser((group + 1) * height, lines); number++) {
        const x_Element* const line = x + number * rows;
        auto* const indices = order + number * kept;
        auto keep_ranked = [&](Index count, auto key_at, auto index_of) {
            const Ranked ranked(count, key_at);
            NOT_UNROLLED for (Index i = 0; i < kept; i++) indices[i] = index_of(ranked.order[i]);
        };
        if (rows <= MOST_RANKED) {
            keep_ranked(rows, [=](Index i) { return key_of(line[i], 0); }, [](Index i) { return i; });
            continue;
        }
        Index count = list_wanted(line, rows, worst_wanted(line, rows, kept, pairs), pairs);
        for (; count < kept; count++) pairs[count] = {};  // Another thread has changed the line.
        if (count <= MOST_RANKED) {
            keep_ranked(count, [=](Index i) { return pairs[i].key; },
                        [=](Index i) { return pairs[i].index; });
            continue;
        }
        sort(pairs, pairs + count, count);
        for (Index i = 0; i < kept; i++) indices[i] = pairs[i].index;
    }
}
