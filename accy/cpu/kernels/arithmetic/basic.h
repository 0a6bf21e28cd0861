// The arithmetic that the CPU does in its own way. The rest is shared with CUDA.

#include "cpp/types.h"

// The compiler is told never to fuse a product and a sum.
inline float32 op_add(float32 a, float32 b) { return a + b; }
inline float64 op_add(float64 a, float64 b) { return a + b; }
inline float32 op_subtract(float32 a, float32 b) { return a - b; }
inline float64 op_subtract(float64 a, float64 b) { return a - b; }
inline float32 op_multiply(float32 a, float32 b) { return a * b; }
inline float64 op_multiply(float64 a, float64 b) { return a * b; }
inline Index op_index_divide(Index a, Index b) { return a / b; }

// The functions that CUDA has without a header. Their namespace keeps them from the C library's.
namespace maths {

#define BUILT_IN(name)                             \
    template <class... Rest>                       \
    inline float32 name(float32 a, Rest... rest) { \
        return __builtin_##name##f(a, rest...);    \
    }                                              \
    template <class... Rest>                       \
    inline float64 name(float64 a, Rest... rest) { \
        return __builtin_##name(a, rest...);       \
    }

BUILT_IN(copysign)
BUILT_IN(fabs)
BUILT_IN(floor)
BUILT_IN(fmod)
BUILT_IN(frexp)
BUILT_IN(ldexp)
BUILT_IN(pow)
BUILT_IN(sqrt)

inline float32 fmin(float32 a, float32 b) { return a < b ? a : b; }
inline float32 fmax(float32 a, float32 b) { return a > b ? a : b; }
inline float32 __uint_as_float(uint32 bits) { return with_bits<float32>(bits); }
inline uint32 __float_as_uint(float32 a) { return with_bits<uint32>(a); }
inline float64 __longlong_as_double(int64 bits) { return with_bits<float64>(bits); }

}  // namespace maths

using namespace maths;

#include "cpp/basic.h"
