// The accumulator `Acc`, and the operator on it: `combine`, with its `IDENTITY`.
// Operators are associative and commutative. `widen` turns any element into an Acc.

#if defined(ACCUMULATOR_float32)
#define Acc float
Acc widen(float value) { return value; }
Acc add(Acc a, Acc b) {
    precise float sum = a + b;  // Or the driver may reorder, and change the bits.
    return sum;
}

#elif defined(ACCUMULATOR_uint32)
#define Acc uint
Acc widen(uint value) { return value; }
Acc widen(int value) { return uint(value); }
Acc widen(uvec2 value) { return value.x; }
Acc widen(ivec2 value) { return uint(value.x); }
Acc add(Acc a, Acc b) { return a + b; }

#elif defined(ACCUMULATOR_uint64)
#define Acc uvec2
Acc widen(uint value) { return uvec2(value, 0u); }
Acc widen(int value) { return uvec2(value, value >> 31); }
Acc widen(uvec2 value) { return value; }
Acc widen(ivec2 value) { return uvec2(value); }
Acc add(Acc a, Acc b) {
    uint low = a.x + b.x;
    return uvec2(low, a.y + b.y + uint(low < a.x));
}
#endif

#if defined(OPERATOR_sum)
#define IDENTITY Acc(0)
Acc combine(Acc a, Acc b) { return add(a, b); }
#endif

// Combines get(begin), get(begin + stride), ... up to `end`, onto `total`. Taking them sixteen
// at a time keeps a float sum of a few thousand accurate.
#define FOLD(total, get, begin, end, stride)                                                \
    for (uint chunk = (begin); chunk < (end); chunk += 16u * (stride)) {                    \
        Acc part = IDENTITY;                                                                \
        for (uint at = chunk; at < min(end, chunk + 16u * (stride)); at += (stride)) {      \
            part = combine(part, widen(get(at)));                                           \
        }                                                                                   \
        total = combine(total, part);                                                       \
    }
