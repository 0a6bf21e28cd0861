// Any integer as an index, from 0 up to and including `limit`.

template <class Integer>
inline Index op_clip(Integer value, Index limit) {
    // With a branch here, a loop over the columns of a gathered row would not be vectorised.
    return lesser(Index(value) & -Index(value > 0), limit);
}
