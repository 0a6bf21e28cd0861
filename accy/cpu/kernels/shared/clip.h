// Clamps an integer of any type to an index in [0, limit].

template <class Integer>
inline Index op_clip(Integer value, Index limit) {
    // With a branch here, a loop over the columns of a gathered row would not be vectorised.
    return lesser(Index(value) & -Index(value > 0), limit);
}
