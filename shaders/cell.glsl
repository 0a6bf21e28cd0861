// Reads x as [rows, width].

#ifdef x_get
Acc cell_at(uint row, uint column) {
#ifdef LINE_OF
    // Each line starts with an identity, which x does not hold.
    uint line = LINE_OF;
    if (row == line * period) return IDENTITY;
    row -= line + 1u;
#endif
    return widen(x_get(row * width + column));
}
#endif
