// CUDA's built-ins for g++, so that the real .cu files run on the CPU. See scheduler.cpp.

#include <string.h>

#define __device__
#define __global__
#define __launch_bounds__(threads, blocks)
// The scheduler swaps a module's thread-local storage as it moves between blocks.
#define __shared__ static thread_local

struct Index {
    unsigned x, y, z;
};

extern "C" {
extern Index threadIdx, blockIdx, blockDim, gridDim;
int __syncthreads_or(int predicate);
void emulator_sleep();
void emulator_yield();
unsigned long long emulator_shuffle(unsigned mask, unsigned long long bits, int from_lane);
unsigned __ballot_sync(unsigned mask, int predicate);
}

inline void __syncthreads() { __syncthreads_or(0); }
inline void __syncwarp(unsigned mask = ~0u) { __ballot_sync(mask, 0); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
#define __nanosleep(nanoseconds) emulator_sleep()  // glibc has a function of that name.

template <class T>
T __shfl_sync(unsigned mask, T value, int from_lane) {
    unsigned long long bits = 0;
    memcpy(&bits, &value, sizeof value);
    bits = emulator_shuffle(mask, bits, from_lane);
    memcpy(&value, &bits, sizeof value);
    return value;
}

template <class T>
T atomicAdd(T* address, T value) {
    emulator_yield();
    return __atomic_fetch_add(address, value, __ATOMIC_RELAXED);
}

template <class T>
T atomicOr(T* address, T value) {
    emulator_yield();
    return __atomic_fetch_or(address, value, __ATOMIC_RELAXED);
}

// As the driver does: each argument is a pointer to as many bytes as its parameter takes.
template <class... Parameters>
void emulator_call(void (*kernel)(Parameters...), void** arguments) {
    struct InOrder {
        InOrder(void (*kernel)(Parameters...), Parameters... values) { kernel(values...); }
    };
    InOrder{kernel, *static_cast<Parameters*>(*arguments++)...};
}

template <class... Parameters>
void emulator_sizes(void (*)(Parameters...), int* sizes) {
    ((*sizes++ = sizeof(Parameters)), ...);
}

#define EMULATOR_EXPORT(kernel)                                                 \
    extern "C" void entry(void** arguments) { emulator_call(kernel, arguments); } \
    extern "C" void parameter_sizes(int* sizes) { emulator_sizes(kernel, sizes); }
