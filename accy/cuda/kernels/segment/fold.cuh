// Combines element(begin), element(begin + STRIDE), ... up to `end`. Taking them sixteen at a time
// keeps a float sum of a few thousand accurate, and keeps many loads in flight.
template <int STRIDE = 1, class Element>
__device__ inline Acc fold(Element element, uint32 begin, uint32 end) {
    Acc total = identity();
    uint32 at = begin;
#pragma unroll 1
    for (; at + 15 * STRIDE < end; at += 16 * STRIDE) {
        Acc part = element(at);
        // Fewer loads of a wide accumulator are in flight, as they would take too many registers.
#pragma unroll(sizeof(Acc) <= 8 ? 15 : 5)
        for (int k = 1; k < 16; k++) part = combine(part, element(at + k * STRIDE));
        total = combine(total, part);
    }
#pragma unroll 4
    for (; at < end; at += STRIDE) total = combine(total, element(at));
    return total;
}

// Reduces one lane's part of [begin, end). If the operator commutes, the lanes' elements are
// striped, so that loads coalesce. Otherwise they are blocked, so that the parts can be combined in
// the lanes' order.
template <int PARTS, class Element>
__device__ inline Acc fold_part(Element element, uint32 begin, uint32 end, uint32 lane) {
#if COMMUTATIVE
    return fold<PARTS>(element, begin + lane, end);
#else
    uint32 each = ceil_div(end - begin, PARTS), from = begin + lane * each;
    return fold(element, from, lesser(from + each, end));
#endif
}
