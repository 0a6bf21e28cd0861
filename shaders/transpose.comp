// Transposes of opaque elements. EXTENTS are the input's, and the output's axis j is the input's
// axis AXES[j]. Neighbours that stay together have been merged.

const uint axes[RANK] = uint[RANK](AXES);

// By output axis: its size, and its stride in the input and in the output.
uint size[RANK], from[RANK], to[RANK];

// Returns the number of elements.
uint lay_out() {
    uint extents[RANK] = uint[RANK](EXTENTS), strides[RANK], count = 1u, stride = 1u;
    UNROLL for (int j = RANK - 1; j >= 0; j--) {
        strides[j] = stride;
        stride *= extents[j];
    }
    UNROLL for (int j = RANK - 1; j >= 0; j--) {
        size[j] = extents[axes[j]];
        from[j] = strides[axes[j]];
        to[j] = count;
        count *= size[j];
    }
    return count;
}

#ifdef NAIVE
// A thread gathers ITEMS neighbours in the output, and so owns whole words. Past the end it wraps
// round to the start of x, and writes to y's padding.
void main() {
    uint count = lay_out();
    if (GROUP >= ceil_div(count, THREADS * ITEMS)) return;
    uint first = (GROUP * THREADS + THREAD) * ITEMS;
    if (first >= count) return;
    uint place[RANK], rest = first, source = 0u;
    UNROLL for (int j = RANK - 1; j >= 0; j--) {
        place[j] = j > 0 ? rest % size[j] : rest;
        rest /= size[j];
        source += place[j] * from[j];
    }
    uint word = 0u;
    UNROLL for (uint item = 0u; item < ITEMS; item++) {
#if PER_WORD > 1
        word = bitfieldInsert(word, x_get(source), int(item % PER_WORD * 32u / PER_WORD), 32 / PER_WORD);
        if (item % PER_WORD == PER_WORD - 1) y[(first + item) / PER_WORD] = word;
#else
        y[first + item] = x[source];
#endif
        bool carry = true;
        UNROLL for (int j = RANK - 1; j >= 0; j--) {
            place[j] += uint(carry);
            source += carry ? from[j] : 0u;
            carry = place[j] == size[j];
            source -= carry ? size[j] * from[j] : 0u;
            place[j] = carry ? 0u : place[j];
        }
    }
}
#endif

#if defined(TILED) || defined(TILED_DIRECT)
// A group takes HEIGHT rows by WIDTH columns of one matrix. A row is contiguous in the input, and
// a column in the output. The other axes form the batch.
#define ROW_AXIS (RANK - 1)

#ifdef TILED
shared x_Element tile[HEIGHT][WIDTH + 1];  // An odd pitch spreads a column over the banks.
#define TAKE(row, column) tile[row][column]
#else
// On a software driver, shared memory costs as much as any other, and the cache holds the tile.
#define TAKE(row, column) x_get(source + (row) * from[ROW_AXIS] + (column))
#endif

void main() {
    lay_out();
    uint rest = GROUP, source = 0u, target = 0u, height, width;
    UNROLL for (int j = RANK - 1; j >= 0; j--) {
        uint span = j == ROW_AXIS ? HEIGHT : j == COLUMN_AXIS ? WIDTH : 1u;
        uint steps = ceil_div(size[j], span), start = rest % steps * span;
        rest /= steps;
        source += start * from[j];
        target += start * to[j];
        if (j == ROW_AXIS) height = min(span, size[j] - start);
        if (j == COLUMN_AXIS) width = min(span, size[j] - start);
    }
    if (rest > 0u) return;

#ifdef TILED
    UNROLL for (uint item = 0u; item < ITEMS; item++) {
        uint slot = item * THREADS + THREAD, row = slot / WIDTH, column = slot % WIDTH;
        if (row < height && column < width) {
            tile[row][column] = x_get(source + row * from[ROW_AXIS] + column);
        }
    }
    barrier();
#endif

    UNROLL for (uint item = 0u; item < ITEMS; item++) {
        uint slot = item * THREADS + THREAD, row = slot % HEIGHT, column = slot / HEIGHT;
        if (row >= height || column >= width) continue;
        uint at = target + column * to[COLUMN_AXIS] + row;
#if PER_WORD > 1
        // A word that lies within this column of the tile is stored whole, by its first element.
        uint lead = at % PER_WORD;
        if (row < lead || row - lead + PER_WORD > height) {
            y_set(at, TAKE(row, column));
        } else if (lead == 0u) {
            uint word = 0u;
            UNROLL for (uint k = 0u; k < PER_WORD; k++) {
                word |= TAKE(row + k, column) << k * 32u / PER_WORD;
            }
            y[at / PER_WORD] = word;
        }
#else
        y[at] = TAKE(row, column);
#endif
    }
}
#endif
