// Clamps an integer of any type to an index in [0, limit].

template <class Integer>
__device__ inline uint32 op_clip(Integer value, uint32 limit) {
    if (value < 1) return 0;
    return static_cast<uint64>(value) < limit ? static_cast<uint32>(value) : limit;
}
