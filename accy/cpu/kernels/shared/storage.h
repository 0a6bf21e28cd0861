// The dtypes, and what every kernel for the CPU starts with.
//
// What follows this file is generated from the kernel's declaration:
//   b_Element           the type that the buffer `b` holds
//   Acc, FIELDS         the accumulator, with its `combine` and `identity`; a list of its fields
//   Access, ACCESS      a struct with functions such as `load` and `store`, and its value
//   KERNEL              the function for one `group`. `worker` numbers the thread that runs it,
//                       and `hazards` collects what that thread has to report
//
// Kernels are plain loops, in shapes that compilers turn into the processor's vector instructions.
// They include no standard header, as that would take longer to compile than they do.

#define __device__  // The arithmetic that is shared with CUDA has this qualifier.

// Clang's `flatten` inlines only direct calls, and no loop with a call in it vectorises.
#ifdef __clang__
#pragma clang attribute push(__attribute__((always_inline)), apply_to = function)
#endif

#include "cpp/types.h"
#include "shared/system.h"

using Index = uint64;

// Each of these three promises that the next loop's iterations are independent. A short loop that
// is unrolled first may not be vectorised, so two of them also forbid that.
//   VECTORISED    leaves unrolling to the compiler
//   ROLLED        forbids it in GCC alone, for loops that Clang handles well either way
//   IN_LANES      forbids it in both. The loop's count must be a constant power of two
#define PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define VECTORISED _Pragma("clang loop vectorize(assume_safety)")
#define ROLLED VECTORISED
#define IN_LANES(count) \
    PRAGMA(clang loop vectorize(assume_safety) vectorize_width(count) unroll(disable))
#else
#define VECTORISED _Pragma("GCC ivdep")
#define ROLLED VECTORISED _Pragma("GCC unroll 1")
#define IN_LANES(count) ROLLED
#endif
#define NOT_UNROLLED _Pragma("GCC unroll 1")

// Visits a row's columns, which are independent. GCC takes the columns that fill no whole vector in
// half vectors. Clang would take them one by one, which is slow for a narrow row, so it masks them.
template <class Visit>
inline void along_a_row(Index left, Index right, Visit visit) {
#if defined(__clang__) && defined(__AVX512F__)
    const Index tail = right - (right - left) % 16;
    _Pragma("clang loop vectorize(assume_safety) vectorize_predicate(enable) interleave(disable)")
    for (Index c = tail; c < right; c++) visit(c);
    right = tail;
#endif
    VECTORISED for (Index c = left; c < right; c++) visit(c);
}

template <class To, class From>
inline To with_bits(From from) {
    To to;
    __builtin_memcpy(&to, &from, sizeof to);
    return to;
}

template <class T>
inline auto as_word(T value) {
    if constexpr (sizeof value == 8) return with_bits<uint64>(value);
    else return with_bits<uint32>(value);
}

// NumPy reads any byte but zero as true, where a C++ bool must be 0 or 1.
struct Bool {
    uint8 byte;
    Bool() = default;
    explicit Bool(uint32 value) : byte(value) {}
    operator uint32() const { return byte != 0; }
};

// Not every compiler has a 16-bit float. These conversions have no branches, so they vectorise.
struct Half {
    uint16 bits;
    Half() = default;
    explicit Half(float32 value) {
        uint32 word = with_bits<uint32>(value), magnitude = word & 0x7fffffff;
        // Adding 0.5 leaves a subnormal half's digits, rounded, in the low bits.
        uint32 subnormal = with_bits<uint32>(with_bits<float32>(magnitude) + 0.5f) - 0x3f000000;
        uint32 normal = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
        uint32 finite = magnitude < 0x38800000 ? subnormal : normal < 0x7c00 ? normal : 0x7c00;
        bits = (word >> 16 & 0x8000) | (magnitude > 0x7f800000 ? 0x7e00 : finite);
    }
    operator float32() const {
        uint32 magnitude = bits & 0x7fff, word = (magnitude << 13) + 0x38000000;
        uint32 subnormal = with_bits<uint32>(int32(magnitude) * 0x1p-24f);
        word = magnitude < 0x400 ? subnormal : magnitude < 0x7c00 ? word : word | 0x7f800000;
        return with_bits<float32>(word | uint32(bits & 0x8000) << 16);
    }
};

struct complex128 {
    uint64 real, imaginary;
};

constexpr Index ceil_div(Index dividend, Index divisor) {
    return (dividend + divisor - 1) / divisor;
}
constexpr Index lesser(Index a, Index b) { return a < b ? a : b; }
constexpr Index greater(Index a, Index b) { return a < b ? b : a; }
constexpr Index clamp(Index a, Index least, Index most) { return lesser(greater(a, least), most); }

// Another thread may be changing the user's array. This reads once, so a value that has been
// checked is the value that is used.
template <class T>
inline T read_once(const T* element) {
    return __atomic_load_n(element, __ATOMIC_RELAXED);
}

constexpr int STRAY = 16;  // The hazard of an offset, id or index that breaks its rule.

// Tests indices in the pass that uses them, which spares a pass of their own.
struct Watcher {
    int& hazards;
    uint32 strays = 0;

    template <class Unsigned>
    Unsigned op_watched(Unsigned index, Unsigned extent) {
        strays |= index >= extent;
        return index;
    }
    ~Watcher() { hazards |= strays ? STRAY : 0; }
};

template <class T>
inline uint32 prefetched(const T* element) {
    __builtin_prefetch(element, 0, 3);
#ifndef __clang__
    asm volatile("");  // Without this, GCC finds no effect here, and drops the calls.
#endif
    return 0;
}
