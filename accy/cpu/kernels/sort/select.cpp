// Order statistics of each segment, by quickselect. One thread takes a whole segment.

#include "shared/clip.h"
#include "shared/edges.h"

#define HAS_y 1  // For `element_of`.
#include "sort/pairs.h"

// Moves the keys for which `goes_first` holds to the front, with no branch, and counts them.
template <class Test>
inline Index partition(Key* keys, Index count, Test goes_first) {
    Index front = 0;
    _Pragma("GCC unroll 4") for (Index i = 0; i < count; i++) {
        const Key key = keys[i];
        keys[i] = keys[front], keys[front] = key;
        front += goes_first(key);
    }
    return front;
}

// Returns the key of that rank. Afterwards, no key past that place is less than it.
inline Key select_rank(Key* keys, Index count, Index rank) {
    // The pivots come from random places, so that no order of the keys is slow.
    for (uint64 state = count; count > 1;) {
        auto any_key = [&] {
            state = state * 6364136223846793005 + 1442695040888963407;
            return keys[(state >> 32) * count >> 32];
        };
        const Key a = any_key(), b = any_key(), c = any_key();
        const Key pivot = greater(lesser(a, b), lesser(greater(a, b), c));
        Index front = partition(keys, count, [=](Key key) { return key < pivot; });
        if (!front) {
            front = partition(keys, count, [=](Key key) { return key == pivot; });
            if (rank < front) return pivot;
        }
        const bool is_later = rank >= front;
        keys += is_later * front, rank -= is_later * front, count = is_later ? count - front : front;
    }
    return keys[0];
}

// A key has lost a zero's sign and a NaN's payload, so those give 0 and a quiet NaN.
inline x_Element value_of(Key key) {
#ifdef FRACTION_BITS
    const x_Element special = key == SIGN ? 0 : INFINITE | Key(1) << (FRACTION_BITS - 1);
#else
    const x_Element special = 0;
#endif
    return element_of(key, &special);
}

KERNEL {
    const Edges edges = EDGES;
    const Index end = lesser(edges.search((group + 1) * height, 1), segments);
    for (Index segment = edges.search(group * height, 1); segment < end; segment++) {
        const Index begin = edges[segment], count = greater(edges[segment + 1], begin) - begin;
        Key* const keys =
            reinterpret_cast<Key*>(room) + (count <= warm ? worker * warm : workers * warm + begin);
        Key most = 0;
        for (Index i = 0; i < count; i++) {
            const Key key = keys[i] = key_of(x[begin + i], 0);
            most = key > most ? key : most;
        }
        for (Index k = segment; k < wanted * segments; k += segments) {
            const Index rank = lesser(ranks[k], count - 1);
            const Key own = count ? select_rank(keys, count, rank) : most;
            Key next = most;
            for (Index i = rank + 1; i < count; i++) next = keys[i] < next ? keys[i] : next;
            at_rank[k] = value_of(own), after_rank[k] = value_of(next);
        }
        greatest[segment] = value_of(most);
    }
}
