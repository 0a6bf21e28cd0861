// Arrays of accumulators, with an array for each field, so that loops over them vectorise.

// A Part combines up to 128 elements in turn, and then up to 16 such totals in pairs. An Acc
// combines any number of Parts. They differ for a sum of float32: its Part is a float32 too, of
// which a vector holds twice as many.
#ifdef PART_FIELDS
struct Part {
    PART_FIELDS
};
inline Part narrowed(Acc cell) {
#define NARROW_FIELD(name, type) decltype(Part::name)(cell.name),
    return {FIELDS(NARROW_FIELD)};
}
inline Acc widened(Part cell) {
#define WIDEN_FIELD(name, type) cell.name,
    return {FIELDS(WIDEN_FIELD)};
}
// This rounds as a float32 sum does, so compilers make it one.
inline Part combine(Part a, Part b) { return narrowed(combine(widened(a), widened(b))); }
#else
using Part = Acc;
inline Part narrowed(Acc cell) { return cell; }
inline Acc widened(Part cell) { return cell; }
#endif

template <Index N, class Cell = Acc>
struct Cells {
#define DECLARE(name, type) alignas(64) decltype(Cell::name) name[N];
    FIELDS(DECLARE)

    Cell operator[](Index i) const {
#define GET(name, type) name[i],
        return {FIELDS(GET)};
    }
    void set(Index i, Cell value) {
#define SET(name, type) name[i] = value.name;
        FIELDS(SET)
    }
    void clear(Index count = N) {
#define SET_NEUTRAL(name, type) name[i] = identity().name;
        for (Index i = 0; i < count; i++) {
            FIELDS(SET_NEUTRAL)
        }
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

template <class AnyMask, class Cell>
inline Cell select(AnyMask mask, Cell a, Cell b) {
#define SELECT(name, type) select_bits(mask, a.name, b.name),
    return {FIELDS(SELECT)};
}
