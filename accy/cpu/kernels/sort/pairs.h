// Pairs of a key and its index, and a stable sort of them on one thread.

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

constexpr Key SIGN = Key(1) << (8 * sizeof(x_Element) - 1) % (8 * sizeof(Key));
#ifdef FRACTION_BITS
constexpr Key INFINITE = (SIGN - 1) >> FRACTION_BITS << FRACTION_BITS;
#endif

// Maps an element to an unsigned key that sorts in the same order. For floats, the two zeros are
// equal, and NaNs are greatest.
inline Key key_of(x_Element element, [[maybe_unused]] Index limit) {
#if defined(OF_IDS)
    Key key = lesser(element, limit);
#elif defined(FRACTION_BITS)
    const Key magnitude = element & (SIGN - 1), is_negative = element >= SIGN;
    Key key = SIGN + (magnitude > INFINITE ? INFINITE + 1 : is_negative ? -magnitude : magnitude);
#elif defined(BOOL_KEYS)
    Key key = element != 0;
#else
    Key key = (element - HAS_NAT) ^ (IS_SIGNED ? SIGN : 0);  // NaT is the least int64.
#endif
    return DESCENDING ? ~key : key;
}

#ifdef HAS_y
// The inverse of `key_of`. A key does not tell which zero or NaN it was, so only those are read
// again from `source`, which may miss the cache.
inline x_Element element_of(Key key, const x_Element* source) {
    key = DESCENDING ? ~key : key;
#if defined(FRACTION_BITS)
    const Key distance = key - SIGN, is_negative = key < SIGN;
    if (distance == 0 || distance == INFINITE + 1) return *source;
    return distance + (-is_negative & (SIGN - 2 * distance));
#elif defined(BOOL_KEYS)
    return key;
#else
    return (key ^ (IS_SIGNED ? SIGN : 0)) + HAS_NAT;
#endif
}
#endif

// A counting sort by one digit, from `from` to `to`. `ends` gets where each digit's pairs end.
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

// An insertion sort, for pairs that are each at most a few places from where they belong.
inline void insert_each(const Pair* from, Pair* to, Index count) {
    for (Index i = 0; i < count; i++) {
        const Pair pair = from[i];
        Index place = i;
        for (; place && to[place - 1].key > pair.key; place--) to[place] = to[place - 1];
        to[place] = pair;
    }
}

constexpr Index FEW = 16, CACHED = 1 << 14;

// Sorts `pairs` in place. `spare` is scratch of the same size.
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
    // Sorting from the lowest digit has no branch to mispredict, but each pass moves all the pairs.
    // So if that takes many passes, this splits by the top digit and recurses.
    const int passes = (bits + widest - 1) / widest, each = (bits + passes - 1) / passes;
    if (passes <= (count <= CACHED ? 4 : 2)) {
        Pair *from = pairs, *to = spare;
        for (int pass = 0; pass < passes; pass++) {
            deal(from, to, count, least, pass * each, each, ends);
            Pair* const dealt = to;
            to = from, from = dealt;
        }
        if (from != pairs) __builtin_memcpy(pairs, from, count * sizeof(Pair));
        return;
    }
    const int taken = lesser(bits, widest);
    deal(pairs, spare, count, least, bits - taken, taken, ends);
    for (Index digit = 0, begin = 0; bits > taken && begin < count; begin = ends[digit++]) {
        if (ends[digit] - begin > FEW) sort(spare + begin, pairs + begin, ends[digit] - begin);
    }
    insert_each(spare, pairs, count);
}
