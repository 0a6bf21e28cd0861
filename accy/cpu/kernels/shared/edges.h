// An edge is a row where a segment begins or ends. Edges are CSR offsets, or come every `period`
// rows.

struct Edges {
#ifdef HAS_offsets
#define EDGES \
    Edges { offsets, rows, segments }
    const offsets_Element* offsets;
    Index rows, segments;

    Index forward(Index k) const { return op_clip(read_once(offsets + k), rows); }

    // Whether edge k is at row `first`, and the next `count` edges follow it `length` rows apart.
    bool are_even(Index k, Index count, Index first, Index length) const {
        if (forward(k + count) != first + count * length) return false;
        offsets_Element differences = 0;
        for (Index i = 0; i < count; i++) {
            differences |= offsets[k + i] ^ offsets_Element(first + i * length);
        }
        return !differences;
    }
#else
#define EDGES \
    Edges { period, rows, segments }
    Index period, rows, segments;

    Index forward(Index k) const { return k * period; }
    bool are_even(Index, Index, Index, Index length) const { return length == period; }
#endif

    // Edge k, for k from 0 up to and including `segments`. A reverse scan counts from the end.
    Index operator[](Index k) const { return REVERSE ? rows - forward(segments - k) : forward(k); }

    // The first k for which edge k, plus `slope` times k, is at least `least`; or `segments + 1`.
    Index search(Index least, Index slope = 0) const {
        Index low = 0, high = segments + 1;
        while (low < high) {
            Index middle = (low + high) / 2;
            if ((*this)[middle] + slope * middle < least) low = middle + 1;
            else high = middle;
        }
        return low;
    }
};
