// Any integer as an index, from 0 up to and including `limit`.

template <class Integer>
inline Index op_clip(Integer value, Index limit) {
    return value < 1 ? 0 : lesser(value, limit);
}
