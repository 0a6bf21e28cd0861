// The dtypes, and loads and stores of neighbouring elements as one vector.
//
// Every kernel starts with this file. What follows it is generated from the kernel's declaration:
//   b_Element           the type that the buffer `b` holds
//   Acc                 the accumulator, with its `combine` and `identity`
//   Access, ACCESS      a struct with functions such as `load` and `store`, and its value
//   KERNEL              the kernel's name and parameters

#include "shared/grid.cuh"
#include "cpp/types.h"

// NumPy reads any byte but zero as true, where a C++ bool must be 0 or 1.
struct Bool {
    unsigned char byte;
    Bool() = default;
    __device__ explicit Bool(unsigned value) : byte(value) {}
    __device__ operator unsigned() const { return byte != 0; }
};

struct alignas(16) complex128 {
    float64 real, imaginary;
};

__device__ constexpr uint32 ceil_div(uint32 dividend, uint32 divisor) {
    return (dividend + divisor - 1) / divisor;
}
__device__ constexpr uint32 lesser(uint32 a, uint32 b) { return a < b ? a : b; }
__device__ constexpr uint32 greater(uint32 a, uint32 b) { return a < b ? b : a; }

// Caps a launch bound at the number of blocks that a multiprocessor can hold, as the assembler
// ignores a greater bound.
__device__ constexpr uint32 capped_blocks(uint32 blocks) {
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
    constexpr uint32 MOST_THREADS = 2048;
#elif __CUDA_ARCH__ > 750
    constexpr uint32 MOST_THREADS = 1536;
#else
    constexpr uint32 MOST_THREADS = 1024;
#endif
    return lesser(lesser(blocks, MOST_THREADS / THREADS), 16);
}

// The alignment is the greatest power of two, up to 16, that divides the size. So a vector has no
// padding, even if it holds accumulators of 12 or 20 bytes.
template <class T, int N>
struct alignas(lesser(sizeof(T) * N & -(sizeof(T) * N), 16)) Vector {
    T at[N];
};

// A view such as x[1:] is contiguous, but is not aligned for vectors.
template <int N, class T>
__device__ inline bool is_aligned(const T* elements) {
    return reinterpret_cast<uint64>(elements) % alignof(Vector<T, N>) == 0;
}

template <int N, class T>
__device__ inline Vector<T, N> load_vector(const T* first) {
    return *reinterpret_cast<const Vector<T, N>*>(first);
}

// These read nothing, and give zeros, if the index is out of range.
template <class T>
__device__ inline T load_within(const T* elements, uint32 at, uint32 size) {
    return at < size ? elements[at] : T{};
}
template <int N, class T>
__device__ inline Vector<T, N> load_vector_within(const T* elements, uint32 at, uint32 size) {
    Vector<T, N> vector = {};
    if (at < size) vector = load_vector<N>(elements + at);
    return vector;
}

template <int N, class T>
__device__ inline void store_vector(T* first, const Vector<T, N>& vector) {
    *reinterpret_cast<Vector<T, N>*>(first) = vector;
}
