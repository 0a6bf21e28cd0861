// A stable radix sort. One pass through memory deals the keys into buckets by their top digit, and
// each bucket is then sorted in the cache.
//
// Another thread may change x between the passes, so each digit and place is held in range.

template <int BYTES>
struct KeyOf {
    using Type = uint32;
};
template <>
struct KeyOf<8> {
    using Type = uint64;
};
using Key = KeyOf<KEY_BYTES>::Type;

struct Pair {
    Key key;
    uint32 index;
};

constexpr int DIGIT_BITS = __builtin_ctz(BINS);

inline int bits_in(Key span) { return span ? 64 - __builtin_clzll(span) : 0; }

#ifdef HAS_x

// The unsigned integer of the same order. Of floats, zeros are equal, and NaNs are greatest.
inline Key key_of(x_Element element, [[maybe_unused]] Index limit) {
    [[maybe_unused]] constexpr Key SIGN = Key(1) << (8 * sizeof element - 1) % (8 * sizeof(Key));
#if defined(OF_IDS)
    Key key = lesser(element, limit);
#elif defined(FRACTION_BITS)
    constexpr Key INFINITE = (SIGN - 1) >> FRACTION_BITS << FRACTION_BITS;
    const Key magnitude = element & (SIGN - 1), is_negative = element >= SIGN;
    Key key = SIGN + (magnitude > INFINITE ? INFINITE + 1 : is_negative ? -magnitude : magnitude);
#elif defined(BOOL_KEYS)
    Key key = element != 0;
#else
    Key key = element ^ (IS_SIGNED ? SIGN : 0);
#endif
    return DESCENDING ? ~key : key;
}

#define EACH_KEY for (Index i = group * height, end = lesser(i + height, count); i < end; i++)

#endif

// The top digit spans just the keys that there are.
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

// Moves the pairs to `to`, in the order of one digit. `ends` gets where each digit's pairs end.
inline void deal(const Pair* from, Pair* to, Index count, Key least, int shift, int bits,
                 uint32* ends) {
    const Key mask = (Key(1) << bits) - 1;
    __builtin_memset(ends, 0, sizeof(uint32) << bits);
    for (Index i = 0; i < count; i++) ends[(from[i].key - least) >> shift & mask]++;
    for (uint32 digit = 0, total = 0; digit <= mask; digit++) {
        const uint32 own = ends[digit];
        ends[digit] = total, total += own;
    }
    for (Index i = 0; i < count; i++) to[ends[(from[i].key - least) >> shift & mask]++] = from[i];
}

// Each pair is at most a few places from its own.
inline void insert_each(const Pair* from, Pair* to, Index count) {
    for (Index i = 0; i < count; i++) {
        const Pair pair = from[i];
        Index place = i;
        for (; place && to[place - 1].key > pair.key; place--) to[place] = to[place - 1];
        to[place] = pair;
    }
}

constexpr Index FEW = 16;

// Sorts in place. There is room for as many in `spare`.
static void sort(Pair* pairs, Pair* spare, Index count) {
    if (count <= FEW) return insert_each(pairs, pairs, count);
    Key least = ~Key(0), most = 0;
    for (Index i = 0; i < count; i++) {
        least = pairs[i].key < least ? pairs[i].key : least,
        most = pairs[i].key > most ? pairs[i].key : most;
    }
    const int bits = bits_in(most - least), widest = lesser(bits_in(count), DIGIT_BITS);
    if (!bits) return;
    uint32 ends[BINS];
    if (bits > widest && bits <= 2 * widest) {  // Two passes finish it, from the low digit.
        deal(pairs, spare, count, least, 0, bits / 2, ends);
        return deal(spare, pairs, count, least, bits / 2, bits - bits / 2, ends);
    }
    const int taken = lesser(bits, widest);
    deal(pairs, spare, count, least, bits - taken, taken, ends);
    for (Index digit = 0, begin = 0; bits > taken && begin < count; begin = ends[digit++]) {
        if (ends[digit] - begin > FEW) sort(spare + begin, pairs + begin, ends[digit] - begin);
    }
    insert_each(spare, pairs, count);
}

KERNEL {
    const Index begin = prefixes[group * tiles];
    const Index size = (group + 1 < BINS ? prefixes[(group + 1) * tiles] : count) - begin;
    Pair* const bucket = reinterpret_cast<Pair*>(pairs) + begin;
    // A thread's own spare room is in its cache. The rest is touched only for a large bucket.
    Pair* const room =
        reinterpret_cast<Pair*>(spare) + (size <= warm ? count + worker * warm : begin);
    sort(bucket, room, size);
    for (Index i = 0; i < size; i++) {
#ifdef HAS_order
        order[begin + i] = bucket[i].index;
#else
        y[begin + i] = x[lesser(bucket[i].index, count - 1)];
#endif
#ifdef HAS_keys
        keys[begin + i] = bucket[i].key;
#endif
    }
}

#endif
