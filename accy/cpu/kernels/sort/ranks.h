// Sorts a few keys by counting, for each, those that go before it. That has no branch to mispredict.

#include "sort/pairs.h"

constexpr Index MOST_RANKED = 32;

// Gives the indices of `count` keys in their stable order. There must be room for ROOM keys.
template <Index ROOM>
inline void order_by_ranks(const Key* keys, Index count, uint8* order) {
    uint32 ranks[ROOM] = {}, places[ROOM];
    IN_LANES(ROOM) for (Index k = 0; k < ROOM; k++) places[k] = k;
    NOT_UNROLLED for (uint32 i = 0; i < count; i++) {
        IN_LANES(ROOM) for (Index k = 0; k < ROOM; k++) {
            ranks[k] += (keys[i] < keys[k]) | ((keys[i] == keys[k]) & (i < places[k]));
        }
    }
    NOT_UNROLLED for (Index k = 0; k < count; k++) order[ranks[k]] = k;
}

// The keys of at most MOST_RANKED elements, and their order.
struct Ranked {
    Key keys[MOST_RANKED] = {};
    uint8 order[MOST_RANKED];

    template <class KeyAt>
    Ranked(Index count, KeyAt key_at) {
        along_a_row(0, count, [&](Index i) { keys[i] = key_at(i); });
        if (count <= MOST_RANKED / 2) order_by_ranks<MOST_RANKED / 2>(keys, count, order);
        else order_by_ranks<MOST_RANKED>(keys, count, order);
    }
};
