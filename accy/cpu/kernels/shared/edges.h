// An edge is a row where a segment begins or ends. Edges are CSR offsets, or come every `period`
// rows.

struct Edges {
#ifdef HAS_offsets
#define EDGES \
    Edges { offsets, rows, segments }
    const offsets_Element* offsets;
    Index rows, segments;

    Index forward(Index k) const { return op_clip(read_once(offsets + k), rows); }
    // A loop of these vectorises, which it would not with `read_once`.
    Index forward_in_a_vector(Index k) const { return op_clip(offsets[k], rows); }
    void prefetch(Index k) const { prefetched(offsets + lesser(k, segments)); }
#else
#define EDGES \
    Edges { period, rows, segments }
    Index period, rows, segments;

    Index forward(Index k) const { return k * period; }
    Index forward_in_a_vector(Index k) const { return k * period; }
    void prefetch(Index) const {}
#endif

    // Edge k, for k from 0 up to and including `segments`. A reverse scan counts from the end.
    Index operator[](Index k) const { return REVERSE ? rows - forward(segments - k) : forward(k); }

    // How far past `row` each of COUNT edges is, going forwards, up to `most`.
    template <Index COUNT>
    void copy_distances(Index first, Index row, uint32 most, uint32* distances) const {
        IN_LANES(COUNT) for (Index k = 0; k < COUNT; k++) {
            distances[k] = lesser(forward_in_a_vector(first + k) - row, most);
        }
    }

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
