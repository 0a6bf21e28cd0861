// A stable radix sort, in which a block takes a tile: Onesweep (Adinets and Merrill 2022).
// COUNT_ALL_DIGITS reads the keys once, and counts the digits of all the passes. ONESWEEP is one
// whole pass. SORT_TILE runs every pass, on an input that fits one tile, or with IN_LINES, on lines
// that each fit one.

#include "shared/group.cuh"

using Key = x_Element;
constexpr uint32 TILE = THREADS * ITEMS;
static_assert(THREADS >= BINS, "a thread looks after each digit");

// A float becomes the signed integer of the same order: zeros are equal, and NaNs are greatest.
__device__ inline Key as_integer(Key key) {
#ifdef FRACTION_BITS
    constexpr Key GREATEST = Key(~0ull) >> 1, INFINITE = GREATEST >> FRACTION_BITS << FRACTION_BITS;
    Key magnitude = key & GREATEST;
    return magnitude > INFINITE ? GREATEST : key > GREATEST ? Key(0 - magnitude) : magnitude;
#elif defined(TIME_KEYS)
    return key - 1;  // NaT is the least int64, and comes last.
#elif defined(BOOL_KEYS)
    return key != 0;  // Any byte but zero is true.
#else
    return key;
#endif
}

// One pass's digit. The key's low `bits` are split evenly among the passes.
struct Digit {
    uint32 shift, flip, mask;

    __device__ Digit(uint32 pass, uint32 passes, uint32 bits, uint32 low_flip, uint32 top_flip)
        : shift(bits * pass / passes),
          flip(pass + 1 == passes ? top_flip : low_flip),
          mask((1u << (bits * (pass + 1) / passes - shift)) - 1) {}
    __device__ uint32 of(Key key) const { return (uint32(as_integer(key) >> shift) ^ flip) & mask; }
};

#define DIGIT(pass) Digit(pass, passes, bits, flip, top_flip)

#ifdef HAS_flag
#define SKIPPED (flag[0] == 0)
#else
#define SKIPPED false
#endif

// A warp takes a stretch of the tile, and its lanes take neighbours, so loads coalesce.
__device__ inline uint32 slot_of_item(int item) {
    return (warp_index() * ITEMS + item) * 32 + lane_index();
}

// Whether an item is among the tile's `filled` keys. Written this way, the test needs one register
// for all of a thread's items.
__device__ inline bool is_filled(int item, uint32 filled) {
    return 32 * item < int32(filled - slot_of_item(0));
}

// The empty slots of a partial tile get the last digit, and so are sorted to its end.
__device__ inline uint32 last_if_gap(uint32 digit, int item, uint32 filled) {
    return is_filled(item, filled) ? digit : BINS - 1;
}

template <class T>
__device__ inline void load_items(const T* tile, uint32 filled, T (&items)[ITEMS]) {
    const T* own = tile + slot_of_item(0);
#pragma unroll
    for (int i = 0; i < ITEMS; i++) items[i] = is_filled(i, filled) ? own[32 * i] : T(0);
}

#ifdef COUNT_ALL_DIGITS
constexpr int N = lesser(16 / sizeof(Key), ITEMS & -ITEMS);  // A thread's keys are whole vectors.

// The empty slots of a partial tile are counted too. They have the last digit, so no digit's start
// moves.
KERNEL {
    __shared__ uint32 histograms[PASSES * BINS];
    if (block_index() >= groups || SKIPPED) return;
    for (uint32 k = threadIdx.x; k < PASSES * BINS; k += THREADS) histograms[k] = 0;
    __syncthreads();
#pragma unroll 1
    for (uint32 tile = block_index(); tile < ceil_div(count, TILE); tile += groups) {
        uint32 filled = lesser(TILE, count - tile * TILE);
        Key keys[ITEMS];
        if (filled == TILE && is_aligned<N>(x)) {  // The keys' order does not matter here.
#pragma unroll
            for (int i = 0; i < ITEMS; i += N) {
                const auto vector = load_vector<N>(x + tile * TILE + i * THREADS + threadIdx.x * N);
#pragma unroll
                for (int k = 0; k < N; k++) keys[i + k] = vector.at[k];
            }
        } else {
            load_items(x + tile * TILE, filled, keys);
        }
#pragma unroll
        for (int pass = 0; pass < PASSES; pass++) {
            const Digit digit = DIGIT(pass);
#pragma unroll
            for (int i = 0; i < ITEMS; i++) {
                atomicAdd(&histograms[pass * BINS + last_if_gap(digit.of(keys[i]), i, filled)], 1u);
            }
        }
    }
    __syncthreads();
    for (uint32 k = threadIdx.x; k < PASSES * BINS; k += THREADS) {
        if (histograms[k] != 0) atomicAdd(counts + k, histograms[k]);
    }
}
#else

// How many keys with this digit the warp has met, in earlier calls and in earlier lanes.
__device__ inline uint32 rank_in_warp(uint32 digit, uint32 (&met)[BINS]) {
    uint32 peers = lanes_with<BINS>(digit);
    uint32 rank = met[digit] + __popc(peers & ((1u << lane_index()) - 1));
    __syncwarp();
    if (peers >> lane_index() == 1) met[digit] = rank + 1;  // The last of the peers.
    __syncwarp();
    return rank;
}

using WarpCounts = uint32[THREADS / 32][BINS];

// Sets each of `ranks` to the key's rank in its warp times BINS, plus its digit. Packing the two
// saves registers. Returns how many keys in the tile have the digit `threadIdx.x`.
template <class DigitOf>
__device__ inline uint32 count_digits(DigitOf digit_of, uint32 filled, WarpCounts& by_warp,
                                      uint32 (&ranks)[ITEMS]) {
#pragma unroll
    for (int bin = 0; bin < BINS; bin += 32) by_warp[warp_index()][bin + lane_index()] = 0;
    __syncwarp();
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        uint32 own = last_if_gap(digit_of(i), i, filled);
        ranks[i] = rank_in_warp(own, by_warp[warp_index()]) * BINS + own;
    }
    __syncthreads();
    uint32 total = 0;
#pragma unroll
    for (int warp = 0; warp < WARPS; warp++) total += by_warp[warp][threadIdx.x % BINS];
    return threadIdx.x < BINS ? total : 0;
}

// The sum over the earlier threads. A barrier must come between two calls.
__device__ inline uint32 sum_before(uint32 own) {
    uint32 items[1] = {own};
    scan_rounds(items, 0u);
    return items[0];
}

// Turns each warp's count of each digit into where those keys start in the sorted tile. Returns
// where digit `threadIdx.x` starts.
__device__ inline uint32 counts_to_starts(uint32 total, WarpCounts& by_warp) {
    uint32 start = sum_before(total), next = start;
    if (threadIdx.x < BINS) {
#pragma unroll
        for (int warp = 0; warp < WARPS; warp++) {
            uint32 met = by_warp[warp][threadIdx.x];
            by_warp[warp][threadIdx.x] = next;
            next += met;
        }
    }
    __syncthreads();
    return start;
}

__device__ inline uint32 sorted_slot(uint32 rank, const WarpCounts& by_warp) {
    return by_warp[warp_index()][rank % BINS] + rank / BINS;
}

union TileItems {
    Key keys[TILE];
    uint32 indices[TILE];
};

#if defined(HAS_order)
#define INDICES order
#elif defined(HAS_y_indices)
#define INDICES y_indices
#endif
#endif

#ifdef ONESWEEP
#include "shared/ticket.cuh"

// `tile_status` has a ticket for each pass, and then a word for each digit in each tile, with a tag
// in its top two bits and a count in the rest. The tag is (2 * pass + state) % 4. A pass leaves
// PREFIX in every word, and the next pass reads that tag as STALE, so the words are cleared only
// once. A volatile access of a word is a relaxed atomic one, and a tag guards no data outside its
// word, so no fence is needed.
struct DigitStatus {
    using Word = tile_status_Element;
    static constexpr int COUNT_BITS = 8 * sizeof(Word) - 2;
    enum State : uint32 { STALE, OWN_COUNT, PREFIX };

    volatile Word* words;  // The first tile's word for this thread's digit.
    uint32 pass;

    // Publishes the tile's own count of this digit, or with `is_prefix`, the position in y after
    // the last of those keys.
    __device__ void publish(uint32 tile, bool is_prefix, uint32 count) const {
        const uint32 tag = PREFIX * pass + (is_prefix ? PREFIX : OWN_COUNT);
        words[tile * BINS] = Word(tag) << COUNT_BITS | count;
    }

    // Looks back for the position in y of the tile's first key with this digit. Tile 0 always
    // publishes a prefix, so the loop ends there at the latest.
    __device__ uint32 place_of(uint32 tile) const {
        for (uint32 sum = 0;;) {
            const Word word = words[(tile - 1) * BINS];
            const uint32 state = (uint32(word >> COUNT_BITS) - PREFIX * pass) % 4;
            if (state == STALE) {
                __nanosleep(20);
                continue;
            }
            sum += uint32(word << 2 >> 2), tile--;
            if (state == PREFIX) return sum;
        }
    }
};

// The tile is sorted in shared memory first, so that each digit's keys are stored as one run.
struct SortedTile {
    TileItems items;
    uint8 digits[TILE];
    uint32 distances[BINS];  // For each digit, a key's position in y minus its slot.

    template <class T, class Y>
    __device__ void store(const T (&values)[TILE], uint32 filled, Y* y) const {
#pragma unroll 4
        for (int slot = threadIdx.x; slot < int(filled); slot += THREADS) {
            y[distances[digits[slot]] + slot] = values[slot];
        }
    }
};

KERNEL {
    __shared__ WarpCounts by_warp;
    __shared__ SortedTile sorted;

    if (SKIPPED) return;
    uint32 tile = take_ticket(tile_status + pass);
    if (tile >= groups) return;
    uint32 origin = tile * TILE, filled = lesser(TILE, count - origin), slots[ITEMS];
    Key keys[ITEMS];
    load_items(x + origin, filled, keys);
    const bool has_digit = threadIdx.x < BINS;
    const DigitStatus status{tile_status + passes + threadIdx.x, pass};
    // In the first tile, a digit's keys go after all that have a lower one.
    uint32 place = tile == 0 ? sum_before(has_digit ? counts[pass * BINS + threadIdx.x] : 0) : 0;

    const Digit digit = DIGIT(pass);
    uint32 total = count_digits([&](int i) { return digit.of(keys[i]); }, filled, by_warp, slots);
    if (has_digit) status.publish(tile, tile == 0, place + total);
    uint32 start = counts_to_starts(total, by_warp);
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        uint8 own = uint8(slots[i] % BINS);
        slots[i] = sorted_slot(slots[i], by_warp);
        sorted.digits[slots[i]] = own;
#ifdef HAS_y
        sorted.items.keys[slots[i]] = keys[i];
#endif
    }
    if (has_digit) {
        if (tile > 0) status.publish(tile, true, (place = status.place_of(tile)) + total);
        sorted.distances[threadIdx.x] = place - start;
    }
    __syncthreads();
#ifdef HAS_x_indices
    uint32 indices[ITEMS];
    load_items(x_indices + origin, filled, indices);  // They arrive while the keys are stored.
#endif
#ifdef HAS_y
    sorted.store(sorted.items.keys, filled, y);
#endif

#ifdef INDICES
#ifdef HAS_y
    __syncthreads();
#endif
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
#ifdef HAS_x_indices
        sorted.items.indices[slots[i]] = indices[i];
#else
        sorted.items.indices[slots[i]] = origin + slot_of_item(i);
#endif
    }
    __syncthreads();
    sorted.store(sorted.items.indices, filled, INDICES);
#endif
}
#endif

#ifdef SORT_TILE
template <class T>
__device__ inline void move(T (&items)[ITEMS], const uint32 (&slots)[ITEMS], T (&through)[TILE]) {
#pragma unroll
    for (int i = 0; i < ITEMS; i++) through[slots[i]] = items[i];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < ITEMS; i++) items[i] = through[slot_of_item(i)];
    __syncthreads();
}

// A tile has `span` elements. If those are several lines, more passes then sort by the line.
KERNEL {
    __shared__ WarpCounts by_warp;
    __shared__ TileItems items;

    if (block_index() >= groups || SKIPPED) return;
    const uint32 origin = block_index() * span, filled = lesser(span, count - origin);
    const uint32 all_passes = passes + IN_LINES * ((filled > rows) + (filled > rows * BINS));
    Key keys[ITEMS];
    load_items(x + origin, filled, keys);
    uint32 slots[ITEMS], indices[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; i++) indices[i] = slot_of_item(i);
#pragma unroll 1
    for (uint32 pass = 0; pass < all_passes; pass++) {
        const Digit digit = DIGIT(lesser(pass, passes - 1));
        auto digit_of = [&](int i) {
            if (!IN_LINES || pass < passes) return digit.of(keys[i]);
            return (indices[i] / rows >> 8 * (pass - passes)) % BINS;
        };
        counts_to_starts(count_digits(digit_of, filled, by_warp, slots), by_warp);
#pragma unroll
        for (int i = 0; i < ITEMS; i++) slots[i] = sorted_slot(slots[i], by_warp);
        move(keys, slots, items.keys);
#if defined(INDICES) || IN_LINES
        move(indices, slots, items.indices);
#endif
    }
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        if (!is_filled(i, filled)) break;
#ifdef HAS_y
        y[origin + slot_of_item(i)] = keys[i];
#endif
#ifdef INDICES
        INDICES[origin + slot_of_item(i)] = IN_LINES ? indices[i] % rows : indices[i];
#endif
    }
}
#endif
