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
        const int bits = 32 / PER_WORD;
        word = bitfieldInsert(word, x_get(source), int(item % PER_WORD) * bits, bits);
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
// a column in the output. Each cell is DEPTH elements. The other axes form the batch.
#define ROW (WIDTH * DEPTH)
#define COLUMN (HEIGHT * DEPTH)

#ifdef TILED
shared x_Element tile[HEIGHT][PITCH];
#define IN_ROW(row, along) tile[row][along]
#else
// On a software driver, shared memory costs as much as any other, and the cache holds the tile.
#define IN_ROW(row, along) x_get(source + (row) * from[ROW_AXIS] + (along))
#endif
#define IN_COLUMN(column, along) IN_ROW((along) / DEPTH, (column) * DEPTH + (along) % DEPTH)

void main() {
    lay_out();
    uint rest = GROUP, source = 0u, target = 0u, height, width;
    UNROLL for (int j = ROW_AXIS; j >= 0; j--) {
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
        uint slot = item * THREADS + THREAD, row = slot / ROW, along = slot % ROW;
        if (row < height && along < width * DEPTH) {
            tile[row][along] = x_get(source + row * from[ROW_AXIS] + along);
        }
    }
    barrier();
#endif

    UNROLL for (uint item = 0u; item < ITEMS; item++) {
        uint slot = item * THREADS + THREAD, column = slot / COLUMN, along = slot % COLUMN;
        if (column >= width || along >= height * DEPTH) continue;
        uint at = target + column * to[COLUMN_AXIS] + along;
#if PER_WORD > 1
        // A word that lies within this column of the tile is stored whole, by its first element.
        uint lead = at % PER_WORD;
        if (along < lead || along - lead + PER_WORD > height * DEPTH) {
            y_set(at, IN_COLUMN(column, along));
        } else if (lead == 0u) {
            uint word = 0u;
            UNROLL for (uint k = 0u; k < PER_WORD; k++) {
                word |= IN_COLUMN(column, along + k) << k * 32u / PER_WORD;
            }
            y[at / PER_WORD] = word;
        }
#else
        y[at] = IN_COLUMN(column, along);
#endif
    }
}
#endif
