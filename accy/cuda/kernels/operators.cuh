// The accumulator `Acc`, and the operator on it: `combine`, with its `identity`.
// Operators are associative and commutative. `widen` turns any element into an Acc.

#if defined(ACCUMULATOR_float32)
using Acc = float32;
#elif defined(ACCUMULATOR_float64)
using Acc = float64;
#elif defined(ACCUMULATOR_uint32)
using Acc = uint32;
#elif defined(ACCUMULATOR_uint64)
using Acc = uint64;
#endif

template <class T>
__device__ inline Acc widen(T value) {
    return static_cast<Acc>(value);
}

#if defined(OPERATOR_sum)
__device__ inline Acc identity() { return 0; }
__device__ inline Acc combine(Acc a, Acc b) { return a + b; }
#endif

// Combines elements[begin], elements[begin + STRIDE], ... up to `end`. Taking them sixteen at a
// time keeps a float sum of a few thousand accurate, and keeps many loads in flight.
template <int STRIDE, class T>
__device__ inline Acc fold(const T* elements, uint32 begin, uint32 end) {
    Acc total = identity();
    uint32 at = begin;
#pragma unroll 1
    for (; at + 15 * STRIDE < end; at += 16 * STRIDE) {
        Acc part = widen(elements[at]);
#pragma unroll
        for (int k = 1; k < 16; k++) part = combine(part, widen(elements[at + k * STRIDE]));
        total = combine(total, part);
    }
#pragma unroll 4
    for (; at < end; at += STRIDE) total = combine(total, widen(elements[at]));
    return total;
}
