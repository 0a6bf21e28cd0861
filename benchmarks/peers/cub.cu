// CUB's device-wide primitives, for ctypes. As in CUB, a call with no scratch only gives its size.

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>

#define PEER(name, ...) \
    extern "C" int name(void* scratch, size_t* bytes, cudaStream_t stream, int count, __VA_ARGS__)

PEER(scan, const float* x, float* y) {
    return cub::DeviceScan::InclusiveSum(scratch, *bytes, x, y, count, stream);
}

PEER(segmented_reduce, const float* x, const int* offsets, float* y) {
    return cub::DeviceSegmentedReduce::Sum(scratch, *bytes, x, y, count, offsets, offsets + 1,
                                           stream);
}

PEER(sort_keys, const float* x, float* y) {
    return cub::DeviceRadixSort::SortKeys(scratch, *bytes, x, y, count, 0, 32, stream);
}

// The positions have 32 bits, as those have that accy's passes move.
PEER(sort_pairs, const float* x, float* y, const unsigned* positions, unsigned* order) {
    return cub::DeviceRadixSort::SortPairs(scratch, *bytes, x, y, positions, order, count, 0, 32,
                                           stream);
}
