// An array of accumulators, with an array for each field, so that loops over it vectorise.

template <Index N>
struct Cells {
#define DECLARE(name, type) alignas(64) type name[N];
    FIELDS(DECLARE)

    Acc operator[](Index i) const {
#define GET(name, type) name[i],
        return {FIELDS(GET)};
    }
    void set(Index i, Acc value) {
#define SET(name, type) name[i] = value.name;
        FIELDS(SET)
    }
    void clear(Index count = N) {
        for (Index i = 0; i < count; i++) set(i, identity());
    }
};

// A mask is all ones for true, and zero for false. Choosing by a bool would compile to a branch,
// which stops a loop from vectorising.
using Mask = int32;

template <class AnyMask, class T>
inline T select_bits(AnyMask mask, T a, T b) {
    using Word = decltype(as_word(a));
    return with_bits<T>((as_word(a) & Word(mask)) | (as_word(b) & ~Word(mask)));
}

template <class AnyMask>
inline Acc select(AnyMask mask, Acc a, Acc b) {
#define SELECT(name, type) select_bits(mask, a.name, b.name),
    return {FIELDS(SELECT)};
}
