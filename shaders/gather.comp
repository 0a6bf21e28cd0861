// y[o, j, i] = x[o, positions[j], i], where x is (outer, count, inner) and y (outer, kept, inner).
// A thread takes ITEMS neighbours in y, and so owns whole words.

#if HAS_FLAG
#define POSITION(j) (flag[0] != 0u ? positions[j] : (j))
#else
#define POSITION(j) positions[j]
#endif

void main() {
    uint size = outer * kept * inner;
    if (GROUP >= ceil_div(size, THREADS * ITEMS)) return;
    uint first = (GROUP * THREADS + THREAD) * ITEMS;
    if (first >= size) return;
    uint row = first / inner, i = first - row * inner, o = row / kept, j = row - o * kept;
    uint last = max(outer * count * inner, 1u) - 1u, word = 0u;
    UNROLL for (uint item = 0u; item < ITEMS; item++) {
        // Past the end of y, or with more room than the mask fills, the source is rubbish.
        uint source = min((o * count + POSITION(j)) * inner + i, last);
#if PER_WORD > 1
        const int bits = 32 / PER_WORD;
        word = bitfieldInsert(word, x_get(source), int(item % PER_WORD) * bits, bits);
        if (item % PER_WORD == PER_WORD - 1) y[(first + item) / PER_WORD] = word;
#else
        y[first + item] = x[source];
#endif
        i++;
        j += uint(i == inner);
        o += uint(j == kept);
        i = i == inner ? 0u : i;
        j = j == kept ? 0u : j;
    }
}
