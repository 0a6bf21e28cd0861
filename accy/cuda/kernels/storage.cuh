// The dtypes, and loads and stores of neighbouring elements as one vector.
//
// Every kernel starts with this file. `KERNEL` is generated from the kernel's declaration: its
// name and parameters. For a buffer `b`, `b_Element` is the type that it holds.

#include "grid.cuh"

// NumPy reads any byte but zero as true, where a C++ bool must be 0 or 1.
struct Bool {
    unsigned char byte;
    __device__ operator unsigned() const { return byte != 0; }
};

using int8 = signed char;
using uint8 = unsigned char;
using int16 = short;
using uint16 = unsigned short;
using int32 = int;
using uint32 = unsigned;
using int64 = long long;
using uint64 = unsigned long long;
using float32 = float;
using float64 = double;
struct alignas(16) complex128 {
    float64 real, imaginary;
};

// A part of a product may overflow where no prefix does, so it keeps its exponent apart.
// This is fraction x 2^exponent, where a fraction that is finite and not zero is in [0.5, 1).
template <class Float, class Int>
struct alignas(2 * sizeof(Float)) Scaled {
    Float fraction;
    Int exponent;
};
using scaled32 = Scaled<float32, int32>;
using scaled64 = Scaled<float64, int64>;

__device__ constexpr uint32 ceil_div(uint32 dividend, uint32 divisor) {
    return (dividend + divisor - 1) / divisor;
}
__device__ constexpr uint32 lesser(uint32 a, uint32 b) { return a < b ? a : b; }
__device__ constexpr uint32 greater(uint32 a, uint32 b) { return a < b ? b : a; }

template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Vector {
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

template <int N, class T>
__device__ inline void store_vector(T* first, const Vector<T, N>& vector) {
    *reinterpret_cast<Vector<T, N>*>(first) = vector;
}
