// A stable radix sort. One pass through memory deals the keys into buckets by their top digit, and
// each bucket is then sorted in the cache.
//
// Another thread may change x between the passes, so each digit and position is kept in range.

#include "sort/pairs.h"

#define EACH_KEY for (Index i = group * height, end = lesser(i + height, count); i < end; i++)

// The top digit of a key's distance from the least key, so that the buckets cover only the range of
// the keys.
struct Digit {
    Key least = ~Key(0), most = 0;
    int shift;

    Digit(const Index* ranges, Index tiles) {
        for (Index t = 0; t < tiles; t++) {
            least = lesser(least, ranges[2 * t]), most = greater(most, ranges[2 * t + 1]);
        }
        shift = greater(bits_in(most - least), DIGIT_BITS) - DIGIT_BITS;
    }
    Index of(Key key) const { return (key - least) >> shift & (BINS - 1); }
};

#if defined(FIND_RANGES)

KERNEL {
    Key least = ~Key(0), most = 0;
    EACH_KEY {
        Key key = key_of(x[i], limit);
        least = key < least ? key : least, most = key > most ? key : most;
    }
    ranges[2 * group] = least, ranges[2 * group + 1] = most;
}

#elif defined(COUNT_DIGITS)

KERNEL {
    const Digit digit(ranges, groups);
    uint32 own[BINS] = {};
    EACH_KEY own[digit.of(key_of(x[i], limit))]++;
    for (Index bin = 0; bin < BINS; bin++) counts[bin * groups + group] = own[bin];
}

#elif defined(SCATTER)

KERNEL {
    const Digit digit(ranges, groups);
    Pair* const dealt = reinterpret_cast<Pair*>(pairs);
    uint32 places[BINS];
    for (Index bin = 0; bin < BINS; bin++) places[bin] = prefixes[bin * groups + group];
    EACH_KEY {
        const Key key = key_of(x[i], limit);
        const Index place = lesser(places[digit.of(key)]++, count - 1);
        dealt[place] = {key, uint32(i)};
        __builtin_prefetch(dealt + lesser(place + 8, count), 1);
    }
}

#elif defined(SORT_BUCKETS)

KERNEL {
    const Index begin = prefixes[group * tiles];
    const Index size = (group + 1 < BINS ? prefixes[(group + 1) * tiles] : count) - begin;
    Pair* const bucket = reinterpret_cast<Pair*>(pairs) + begin;
    // A small bucket uses its thread's own scratch, which stays in the cache. A large one uses its
    // own stretch of the shared scratch.
    Pair* const room =
        reinterpret_cast<Pair*>(spare) + (size <= warm ? count + worker * warm : begin);
    sort(bucket, room, size);
    for (Index i = 0; i < size; i++) {
#ifdef HAS_order
        order[begin + i] = bucket[i].index;
#endif
#ifdef HAS_y
        y[begin + i] = element_of(bucket[i].key, x + lesser(bucket[i].index, count - 1));
#endif
#ifdef HAS_keys
        keys[begin + i] = bucket[i].key;
#endif
    }
}

#endif
