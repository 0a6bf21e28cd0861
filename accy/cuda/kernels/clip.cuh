// Reads offsets of any integer dtype. No kernel reaches a row except through `offset_at`.

__device__ inline uint32 offset_at(const offsets_Element* offsets, uint32 i, uint32 rows) {
    offsets_Element offset = offsets[i];
    if (offset < 1) return 0;
    return static_cast<uint64>(offset) < rows ? static_cast<uint32>(offset) : rows;
}
