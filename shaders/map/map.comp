// An elementwise map. A thread takes ITEMS neighbouring elements, so that it can write narrow ones
// as whole words. With BY_ROWS, they lie in one row of [rows, width].

void main() {
    uint thread = GROUP * THREADS + THREAD, first = thread * ITEMS;
    if (thread >= ceil_div(count, ITEMS)) return;
#if BY_ROWS
    uint row = first / width, column = first - row * width;
#else
    uint row = first, column = 0u;
#endif
    Acc cells[ITEMS];
    load_patch(row, column, cells);
    store_patch(row, column, cells);
}
