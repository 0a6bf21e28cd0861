// NumPy's integer arithmetic. Results wrap, and a division by zero gives zero.
// Floats never reach these templates, because C++ prefers their own overloads.

#include "cpp/types.h"

// Arithmetic is done on unsigned bits, because C++ leaves a signed overflow undefined.
__device__ inline uint32 as_unsigned(uint32 a) { return a; }
__device__ inline uint32 as_unsigned(int32 a) { return a; }
__device__ inline uint64 as_unsigned(uint64 a) { return a; }
__device__ inline uint64 as_unsigned(int64 a) { return a; }

// NVRTC would warn of a plain `a < 0` for an unsigned type.
template <class Integer>
__device__ inline bool is_below_zero(Integer a) { return a < Integer(1) && a != 0; }

template <class Integer>
__device__ inline Integer op_add(Integer a, Integer b) { return as_unsigned(a) + as_unsigned(b); }
template <class Integer>
__device__ inline Integer op_subtract(Integer a, Integer b) {
    return as_unsigned(a) - as_unsigned(b);
}
template <class Integer>
__device__ inline Integer op_multiply(Integer a, Integer b) {
    return as_unsigned(a) * as_unsigned(b);
}
template <class Integer>
__device__ inline Integer op_negative(Integer a) { return 0 - as_unsigned(a); }
template <class Integer>
__device__ inline Integer op_absolute(Integer a) { return is_below_zero(a) ? op_negative(a) : a; }

template <class Integer>
__device__ inline Integer op_minimum(Integer a, Integer b) { return a < b ? a : b; }
template <class Integer>
__device__ inline Integer op_maximum(Integer a, Integer b) { return b < a ? a : b; }

template <class Integer>
__device__ inline Integer op_bitwise_and(Integer a, Integer b) { return a & b; }
template <class Integer>
__device__ inline Integer op_bitwise_or(Integer a, Integer b) { return a | b; }
template <class Integer>
__device__ inline Integer op_bitwise_xor(Integer a, Integer b) { return a ^ b; }
template <class Integer>
__device__ inline Integer op_invert(Integer a) { return ~a; }

// A count that is negative, or not less than the width, shifts every bit out.
template <class Integer>
__device__ inline Integer op_left_shift(Integer a, Integer places) {
    return as_unsigned(places) < 8 * sizeof a ? as_unsigned(a) << places : 0;
}
template <class Integer>
__device__ inline Integer op_right_shift(Integer a, Integer places) {
    if (as_unsigned(places) < 8 * sizeof a) return a >> places;
    return is_below_zero(a) ? ~Integer(0) : 0;
}

// The caller knows that this divisor is not zero.
__device__ inline uint32 op_index_divide(uint32 a, uint32 b) { return a / b; }

// Where the signs differ, the floor of the quotient is -1 - (|a| - 1) / |b|.
template <class Integer>
__device__ inline Integer op_floor_divide(Integer a, Integer b) {
    if (b == 0) return 0;
    bool is_negative = is_below_zero(a ^ b) && a != 0;
    auto quotient = (as_unsigned(op_absolute(a)) - is_negative) / as_unsigned(op_absolute(b));
    return is_negative ? ~quotient : quotient;
}
template <class Integer>
__device__ inline Integer op_remainder(Integer a, Integer b) {
    return b == 0 ? 0 : op_subtract(a, op_multiply(op_floor_divide(a, b), b));
}

// NumPy refuses a negative exponent. A kernel cannot, so it takes that exponent as zero.
template <class Integer>
__device__ inline Integer op_power(Integer base, Integer exponent) {
    Integer power = 1;
    for (; exponent > 0; exponent >>= 1) {
        if (exponent & 1) power = op_multiply(power, base);
        base = op_multiply(base, base);
    }
    return power;
}
