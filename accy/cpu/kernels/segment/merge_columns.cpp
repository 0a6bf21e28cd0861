// Segment reductions of several columns. A band of them stays in registers for a block of rows.

#include "segment/merge_tile.h"
#include "shared/cells.h"

// The rows in a block: few enough to be still in the cache for the next band.
constexpr Index BLOCK = 64;
constexpr Index AHEAD = 16;  // Gathered rows are prefetched this many rows early.

#if BAND > 16
#define ACROSS VECTORISED
#elif BAND == 16 || BAND == 8
#define ACROSS IN_LANES(BAND)
#elif BAND > 4
#define ACROSS ROLLED
#else
#define ACROSS
#endif

#if SHARING == 16 || SHARING == 8
#define ALONG_A_RUN IN_LANES(SHARING)
#else
#define ALONG_A_RUN ROLLED
#endif

KERNEL {
    Access access = ACCESS;
    const Edges edges = EDGES;
    // A group takes a stripe of columns. The last stripe also takes those that are left over.
    const Index stripes = greater(width / STRIPE, 1), number = group / stripes;
    const Index left = group % stripes * STRIPE;
    const Index right = group % stripes + 1 == stripes ? width : left + STRIPE;
    const bool decreases = DECREASES;
    const Tile tile(edges, number, height, decreases);
    Cells<2 * STRIPE + BAND> totals;  // A stripe need not be a whole number of bands.

    for (Index segment = tile.first_segment; segment < tile.end_segment + !tile.is_last;
         segment++) {
        const bool is_ending = segment < tile.end_segment;
        const Index begin = clamp(edges[segment], tile.first_row, tile.end_row);
        const Index end = is_ending ? clamp(edges[segment + 1], begin, tile.end_row) : tile.end_row;
        Acc* part = nullptr;
        if (!is_ending) part = reinterpret_cast<Acc*>(carries) + number * width;
        else if (segment == tile.first_segment && !tile.is_first) {
            part = reinterpret_cast<Acc*>(first_parts) + (number - 1) * width;
        }
        Index top = begin;
        do {
            const Index bottom = lesser(top + BLOCK, end);
            NOT_UNROLLED for (Index row = top; row < bottom; row += 32) {
                const Index later = lesser(row + 8 * AHEAD, rows - 1);
                access.prefetch_for_row(later), access.prefetch_for_row(lesser(later + 16, rows - 1));
            }
            for (Index slot = 0; slot < right - left; slot += BAND) {
                // The last band is moved left to fit, so it computes some columns again, with the
                // same results.
                const Index first = lesser(left + slot, right - BAND);
                Cells<BAND, Part> band;
                band.clear();
                _Pragma("GCC unroll 8") for (Index c = 0; c < BAND; c += 16) {
                    access.prefetch_results(lesser(segment + 2, segments - 1), first + c);
                }
                for (Index row = top; row < bottom; row++) {
                    const Index later = lesser(row + AHEAD, rows - 1);
                    // An unaligned band reaches one more cache line.
                    _Pragma("GCC unroll 8") for (Index c = 0; c < BAND + 15; c += 16) {
                        access.prefetch(later, first + lesser(c, BAND - 1));
                    }
#ifdef SHARING
                    // Each run of SHARING columns shares what is broadcast along it, such as a
                    // weight.
                    _Pragma("GCC unroll 16") for (Index k = 0; k < BAND; k += SHARING) {
                        ALONG_A_RUN for (Index c = 0; c < SHARING; c++) {
                            const Part cell = narrowed(access.load_in_run(row, first + k, c));
                            band.set(k + c, combine(band[k + c], cell));
                        }
                    }
#elif BAND > 4 && BAND <= 16
                    // In one loop, GCC would not vectorise the maximum of a load that chooses.
                    Cells<BAND, Part> cells;
                    ACROSS for (Index c = 0; c < BAND; c++) {
                        cells.set(c, narrowed(access.load(row, first + c)));
                    }
                    ACROSS for (Index c = 0; c < BAND; c++) band.set(c, combine(band[c], cells[c]));
#else
                    ACROSS for (Index c = 0; c < BAND; c++) {
                        band.set(c, combine(band[c], narrowed(access.load(row, first + c))));
                    }
#endif
                }
                if (top == begin && bottom == end && !part) {
                    ACROSS for (Index c = 0; c < BAND; c++) {
                        access.store(segment, first + c, widened(band[c]), end - begin);
                    }
                    continue;
                }
                ACROSS for (Index c = 0; c < BAND; c++) {
                    const Acc before = select(-Mask(top > begin), totals[slot + c], identity());
                    totals.set(slot + c, combine(before, widened(band[c])));
                }
                if (bottom < end) continue;
                if (part) {
                    NOT_UNROLLED for (Index c = 0; c < BAND; c++) part[first + c] = totals[slot + c];
                } else {
                    ACROSS for (Index c = 0; c < BAND; c++) {
                        access.store(segment, first + c, totals[slot + c], end - begin);
                    }
                }
            }
            top = bottom;
        } while (top < end);
    }
}
