// The accumulator `Acc`, and the operator on it: `combine`, with its `identity`.
// Operators are associative and commutative. `widen` turns any element into an Acc.

#include "casts.cuh"

using Acc = ACCUMULATOR;

template <class T>
__device__ inline Acc widen(T value) {
    return cast<Acc>(value);
}

#if defined(OPERATOR_sum)
__device__ inline Acc identity() { return 0; }
__device__ inline Acc combine(Acc a, Acc b) { return a + b; }

#elif defined(OPERATOR_prod)
template <class Float, class Int>
__device__ inline Scaled<Float, Int> operator*(Scaled<Float, Int> a, Scaled<Float, Int> b) {
    constexpr int32 FARTHEST = 1 << 29;  // Where an exponent stops, so that two can be added.
    Float fraction = a.fraction * b.fraction;
    bool low = fabs(fraction) < Float(0.5);
    int32 exponent = int32(a.exponent) + int32(b.exponent) - low;
    exponent = exponent < -FARTHEST ? -FARTHEST : exponent > FARTHEST ? FARTHEST : exponent;
    return {low ? fraction + fraction : fraction, exponent};
}
template <class T>
__device__ inline T one() {
    if constexpr (is_scaled<T>) return {0.5f, 1};
    else return 1;
}
__device__ inline Acc identity() { return one<Acc>(); }
__device__ inline Acc combine(Acc a, Acc b) { return a * b; }

#else
template <bool HIGHEST, class T>
__device__ inline T extreme() {
    if constexpr (is_float<T>) {
        return __uint_as_float(HIGHEST ? 0x7f800000u : 0xff800000u);
    } else {
        constexpr bool is_signed = same<T, int32> || same<T, int64>;
        constexpr T highest = T(~0ull >> (64 - 8 * sizeof(T) + is_signed + SPARE_BITS));
        return HIGHEST ? highest : ~highest;
    }
}
// A NaN wins on either side: `a` by its own test, and `b` as every comparison with it fails.
#if defined(OPERATOR_min)
__device__ inline Acc identity() { return extreme<true, Acc>(); }
__device__ inline Acc combine(Acc a, Acc b) { return a != a || a < b ? a : b; }
#elif defined(OPERATOR_max)
__device__ inline Acc identity() { return extreme<false, Acc>(); }
__device__ inline Acc combine(Acc a, Acc b) { return a != a || a > b ? a : b; }
#endif
#endif

// Combines the rows begin, begin + STRIDE, ... up to `end` of a column. Taking them sixteen at a
// time keeps a float sum of a few thousand accurate, and keeps many loads in flight.
template <int STRIDE, class T>
__device__ inline Acc fold(const T* column, uint32 begin, uint32 end, uint32 width = 1) {
    Acc total = identity();
    uint32 at = begin;
#pragma unroll 1
    for (; at + 15 * STRIDE < end; at += 16 * STRIDE) {
        Acc part = widen(column[at * width]);
#pragma unroll
        for (int k = 1; k < 16; k++) part = combine(part, widen(column[(at + k * STRIDE) * width]));
        total = combine(total, part);
    }
#pragma unroll 4
    for (; at < end; at += STRIDE) total = combine(total, widen(column[at * width]));
    return total;
}
