// Casts every element. With PARTS of 2, each becomes the real part of a complex number.

#include "casts.glsl"

void main() {
    uint quad = GROUP * THREADS + THREAD;
    if (quad >= ceil_div(count, 4u)) return;
    x_Quad from = x[quad];
#if PARTS == 1
    y[quad] = y_pack(y_cast(x_lane(from, 0u)), y_cast(x_lane(from, 1u)),
                     y_cast(x_lane(from, 2u)), y_cast(x_lane(from, 3u)));
#else
    UNROLL for (uint k = 0u; k < 4u; k += 2u) {
        y[2u * quad + k / 2u] =
            y_pack(y_cast(x_lane(from, k)), y_cast(0u), y_cast(x_lane(from, k + 1u)), y_cast(0u));
    }
#endif
}
