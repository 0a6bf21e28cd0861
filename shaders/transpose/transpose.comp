// Transposes of opaque elements. EXTENTS are the input's, and the output's axis j is the input's
// axis AXES[j]. Neighbours that stay together have been merged. A thread moves LOADED and STORED
// elements at once: one, or a quad.

const uint axes[RANK] = uint[RANK](AXES);

// By output axis: its size, and its stride in the input and in the output.
uint size[RANK], from[RANK], to[RANK];

// Fills in `size`, `from` and `to`, and returns the number of elements.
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
// A thread gathers ITEMS neighbours in the output: as quads if each lies in one run of the input.
// Past the end it wraps round to the start of x, and writes to y's padding.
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
    x_Element held[4];
    UNROLL for (uint item = 0u; item < ITEMS; item += LOADED) {
#if LOADED > 1
        y[(first + item) / 4u] = x[source / 4u];
#else
        held[item % 4u] = x_get(source);
        if (item % 4u == 3u) y[(first + item) / 4u] = y_pack(held[0], held[1], held[2], held[3]);
#endif
        uint carry = LOADED;
        UNROLL for (int j = RANK - 1; j >= 0; j--) {
            place[j] += carry;
            source += carry * from[j];
            carry = uint(place[j] >= size[j]);
            source -= carry * place[j] * from[j];
            place[j] = carry != 0u ? 0u : place[j];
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
    // Past an edge, this loads the edge again: a GPU waits for each load that is inside a branch.
    const uint ROUNDS = (ITEMS + LOADED - 1) / LOADED;
    x_Element held[ROUNDS][LOADED];
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        uint slot = (r * THREADS + THREAD) * LOADED;
        uint at = source + min(slot / ROW, height - 1u) * from[ROW_AXIS];
        at += min(slot % ROW, width * DEPTH - LOADED);
#if LOADED > 1
        x_Quad quad = x[at / 4u];
        UNROLL for (uint k = 0u; k < 4u; k++) held[r][k] = x_lane(quad, k);
#else
        held[r][0] = x_get(at);
#endif
    }
    UNROLL for (uint r = 0u; r < ROUNDS; r++) {
        uint slot = (r * THREADS + THREAD) * LOADED;
        if ((r + 1u) * LOADED > ITEMS && slot >= HEIGHT * ROW) break;
        UNROLL for (uint k = 0u; k < LOADED; k++) tile[slot / ROW][slot % ROW + k] = held[r][k];
    }
    barrier();
#endif

    UNROLL for (uint r = 0u; r * STORED < ITEMS; r++) {
        uint slot = (r * THREADS + THREAD) * STORED, column = slot / COLUMN, along = slot % COLUMN;
        if (column >= width || along >= height * DEPTH) continue;
        uint at = target + column * to[COLUMN_AXIS] + along;
#if STORED > 1
        y[at / 4u] = y_pack(IN_COLUMN(column, along), IN_COLUMN(column, along + 1u),
                            IN_COLUMN(column, along + 2u), IN_COLUMN(column, along + 3u));
#elif PER_WORD > 1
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
        y_set(at, IN_COLUMN(column, along));
#endif
    }
}
#endif
