// Bisects for a batch of needles in step, so that the processor waits for many probes at once.
// The load tells whether the needle of its row goes after the element of its column.

constexpr Index BATCH = 128;

KERNEL {
    Access access = ACCESS;
    const Index end = lesser((group + 1) * height, count);
    for (Index first = group * height; first < end; first += BATCH) {
        const Index needles = lesser(end - first, BATCH);
        Index places[BATCH] = {};
        for (Index choices = length + 1, half; (half = choices / 2); choices -= half) {
            VECTORISED for (Index k = 0; k < needles; k++) {
                places[k] += half & -Index(access.load(first + k, places[k] + half - 1).f0);
            }
        }
        for (Index k = 0; k < needles; k++) access.store(first + k, 0, {int64(places[k])});
    }
}
