// Combines element(begin), element(begin + stride), ... up to `end`, onto `total`. Taking them
// sixteen at a time keeps a float sum of a few thousand accurate.
#define FOLD(total, element, begin, end, stride)                                       \
    for (uint chunk = (begin); chunk < (end); chunk += 16u * (stride)) {               \
        Acc part = identity();                                                         \
        for (uint at = chunk; at < min(end, chunk + 16u * (stride)); at += (stride)) { \
            part = combine(part, element(at));                                         \
        }                                                                              \
        total = combine(total, part);                                                  \
    }

// Reduces one lane's part of [begin, end). If the operator commutes, the lanes' elements are
// striped, so that loads coalesce. Otherwise they are blocked, so that the parts can be combined in
// the lanes' order.
#if COMMUTATIVE
#define FOLD_PART(total, element, begin, end, lane, lanes) \
    FOLD(total, element, (begin) + (lane), end, lanes)
#else
#define FOLD_PART(total, element, begin, end, lane, lanes)                             \
    {                                                                                  \
        uint each = ceil_div((end) - (begin), lanes), from = (begin) + (lane) * each;  \
        FOLD(total, element, from, min(from + each, end), 1u)                          \
    }
#endif
