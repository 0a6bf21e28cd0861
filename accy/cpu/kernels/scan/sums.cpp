// Segmented cumulative sums of floats, down one column.
//
// Eight rows make an octet, eight octets a block, and the blocks a tile. At each of those levels a
// part is scanned alone, and then the last prefix of the part before it is added to all its
// prefixes. Rounding is monotone, so a sum of non-negative values never decreases, and adding a
// zero leaves it as it was.

#include "scan/chain.h"
#include "shared/cells.h"

constexpr uint64 ONES = 0x0101010101010101;  // A 1 in each byte.
// STRETCH octets at a time are prefetched, AHEAD octets early, as the processor's own prefetching
// stops at each page's end. Half of the tile's results are fetched meanwhile, and half while the
// first are stored, so that memory is never idle.
constexpr Index STRETCH = 16, AHEAD = 128;

#define EACH_OF_EIGHT(k) _Pragma("GCC unroll 8") for (Index k = 0; k < 8; k++)

// The mask has 64 bits, as a sum does, so that vectors of both have the same number of lanes.
inline Acc identity_if(int64 is_cut, Acc value) { return select(is_cut, identity(), value); }

// Many scans of eight elements each: an octet's rows, or a block's octets. A vector's lanes are
// different scans.
template <Index EIGHTS>
struct Level {
    Cells<EIGHTS + 8> prefixes[8];  // The padding puts the eight arrays in different cache sets.
    alignas(64) uint64 heads[EIGHTS + 1];  // The head flags, a byte for each element.

    uint8* head_bytes() { return reinterpret_cast<uint8*>(heads); }
    // Whether one of the first `count` elements of an eight is a head; and whether element k is.
    int64 has_head(Index eight, Index count) const {
        return HAS_EDGES && count ? -int64((heads[eight] & ONES >> 8 * (8 - count)) != 0) : 0;
    }
    int64 is_head(Index eight, Index k) const {
        return HAS_EDGES ? -int64((heads[eight] & 1ull << 8 * k) != 0) : 0;
    }

    template <class Element>
    void scan(Index eight, Element element) {
        Acc prefix = {};
        EACH_OF_EIGHT(k) {
            const Acc own = element(k);
            prefix = k ? combine(identity_if(is_head(eight, k), prefix), own) : own;
            prefixes[k].set(eight, prefix);
        }
    }
};

KERNEL {
    Access access = ACCESS;
    const Edges edges = EDGES;
    const Tile tile(edges, group, HEIGHT);
    const Index count = tile.end - tile.begin, whole_octets = count / 8;
    const Index blocks = ceil_div(count, 64);
    auto row_of = [&](Index o, Index k) {
        return REVERSE ? rows - 1 - tile.begin - 8 * o - k : tile.begin + 8 * o + k;
    };
    Level<HEIGHT / 8> in_octet;
    Level<HEIGHT / 64> in_block;

    Index first_head = count;
    if (HAS_EDGES) {
        __builtin_memset(in_octet.heads, 0, 64 * blocks);
        if (tile.has_head) first_head = lesser(edges[tile.edge] - tile.begin, count);
        _Pragma("GCC unroll 4") for (Index edge = tile.edge; edge < tile.end_edge; edge++) {
            // Another thread may have changed the offsets, and the last flag is spare.
            in_octet.head_bytes()[lesser(edges[edge] - tile.begin, HEIGHT)] = 1;
        }
        for (Index o = 0; o < 8 * blocks; o++) in_block.head_bytes()[o] = in_octet.heads[o] != 0;
    }

    const Index whole_stretches = whole_octets - whole_octets % STRETCH;
    for (Index first = 0; first < whole_stretches; first += STRETCH) {
        const Index ahead = lesser(first + AHEAD, whole_stretches - STRETCH);
        for (Index o = 0; o < STRETCH; o += 2) access.prefetch(row_of(ahead + o, 0), 0);
        for (Index o = 0; o < STRETCH / 2; o += 2) access.prefetch_results(row_of(first / 2 + o, 0), 0);
        ROLLED for (Index o = first; o < first + STRETCH; o++) {
            in_octet.scan(o, [&](Index k) { return access.load(row_of(o, k), 0); });
        }
    }
    // The last block is filled up with the identity.
    NOT_UNROLLED for (Index o = whole_stretches; o < 8 * blocks; o++) {
        in_octet.scan(o, [&](Index k) {
            return 8 * o + k < count ? access.load(row_of(o, k), 0) : identity();
        });
    }
    VECTORISED for (Index b = 0; b < blocks; b++) {
        in_block.scan(b, [&](Index k) { return in_octet.prefixes[7][8 * b + k]; });
    }
    Cells<HEIGHT / 64> before_block;
    Acc aggregate = identity();
    for (Index b = 0; b < blocks; b++) {
        before_block.set(b, aggregate);
        aggregate = combine(identity_if(in_block.has_head(b, 8), aggregate), in_block.prefixes[7][b]);
    }

    wait_for_turn(turns, group);
    const Acc before_tile = exchange(*reinterpret_cast<Acc*>(prefixes), tile, aggregate);
    end_turn(turns, group);

    // For each octet, what comes before it in its block, and before that block in the tile.
    Cells<HEIGHT / 8> earlier_octets, earlier_blocks;
    VECTORISED for (Index b = 0; b < blocks; b++) {
        EACH_OF_EIGHT(k) {
            earlier_octets.set(8 * b + k, k ? in_block.prefixes[k - 1][b] : identity());
            earlier_blocks.set(8 * b + k, identity_if(in_block.has_head(b, k), before_block[b]));
        }
    }
    // The prefix of the first `taken` rows of an octet.
    auto prefix_after = [&](Index o, Index taken) {
        const Acc own = taken ? in_octet.prefixes[taken - 1][o] : identity();
        const int64 is_past_a_head = HAS_EDGES ? int64(first_head - 8 * o) >> 63 : 0;
        const Acc in_tile = combine(earlier_blocks[o], combine(earlier_octets[o], own));
        const Acc whole = combine(identity_if(is_past_a_head, before_tile), in_tile);
        return select(in_octet.has_head(o, taken), own, whole);
    };
    auto result_at = [&](Index o, Index k) {
        if (exclusive) return identity_if(in_octet.is_head(o, k), prefix_after(o, k));
        return prefix_after(o, k + 1);
    };
    for (Index first = 0; first < whole_stretches; first += STRETCH) {
        const Index ahead = (whole_stretches + first) / 2;
        for (Index o = 0; o < STRETCH / 2; o += 2) access.prefetch_results(row_of(ahead + o, 0), 0);
        ROLLED for (Index o = first; o < first + STRETCH; o++) {
            EACH_OF_EIGHT(k) access.store(row_of(o, k), 0, result_at(o, k));
        }
    }
    NOT_UNROLLED for (Index i = 8 * whole_stretches; i < count; i++) {
        access.store(row_of(i / 8, i % 8), 0, result_at(i / 8, i % 8));
    }
}
