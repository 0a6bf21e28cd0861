// The yardstick. A thread copies QUADS quads, which are STRIDE apart.

void main() {
    uint first = GROUP * THREADS * QUADS + THREAD * (STRIDE == 1 ? QUADS : 1);
    if (4u * first >= count) return;
    UNROLL for (uint q = 0u; q < QUADS; q++) y[first + q * STRIDE] = x[first + q * STRIDE];
}
