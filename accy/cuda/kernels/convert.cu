// Casts every element. With PARTS of 2, each becomes the real part of a complex number.

#include "casts.cuh"

KERNEL {
    if (block_index() >= ceil_div(count, THREADS * 4)) return;
    uint32 first = block_index() * THREADS * 4 + threadIdx.x;
    x_Element values[4];
#pragma unroll
    for (int k = 0; k < 4; k++) values[k] = x[lesser(first + k * THREADS, count - 1)];
#pragma unroll
    for (int k = 0; k < 4; k++) {
        uint32 at = first + k * THREADS;
        if (at >= count) return;
        y[at * PARTS] = cast<y_Element>(values[k]);
        if (PARTS == 2) y[at * PARTS + 1] = cast<y_Element>(0);
    }
}
