// An elementwise map. In each round, neighbouring threads take neighbouring vectors of VECTOR_ITEMS
// elements. With BY_ROWS, a vector lies in one row of [rows, width].

constexpr int N = VECTOR_ITEMS, ROUNDS = ITEMS / N;

KERNEL {
    if (block_index() >= groups) return;
    Access access = ACCESS;
    uint32 origin = block_index() * THREADS * ITEMS;
    auto row = [=](uint32 at) { return BY_ROWS ? at / width : at; };
    auto column = [=](uint32 at) { return BY_ROWS ? at % width : 0; };

    if (access.load_patch_is_aligned() && access.store_patch_is_aligned() &&
        origin + THREADS * ITEMS <= count) {
        Acc cells[ROUNDS][N];
#pragma unroll
        for (int r = 0; r < ROUNDS; r++) {
            uint32 at = origin + (r * THREADS + threadIdx.x) * N;
            access.load_patch(row(at), column(at), cells[r]);
        }
#pragma unroll
        for (int r = 0; r < ROUNDS; r++) {
            uint32 at = origin + (r * THREADS + threadIdx.x) * N;
            access.store_patch(row(at), column(at), cells[r]);
        }
    } else {
#pragma unroll 2
        for (int item = 0; item < ITEMS; item++) {
            uint32 at = origin + item * THREADS + threadIdx.x;
            if (at < count) access.store(row(at), column(at), access.load(row(at), column(at)));
        }
    }
}
