// NumPy's floored quotient of two floats, and its remainder.

// `fmod` leaves the remainder of a quotient that is rounded towards zero. That quotient is one more
// than the floor if the remainder's sign is not the divisor's.
template <class Float>
__device__ inline bool is_above_floor(Float remainder, Float divisor) {
    return remainder != 0 && (remainder < 0) != (divisor < 0);
}

template <class Float>
__device__ inline Float floored_remainder(Float a, Float b) {
    Float remainder = fmod(a, b);
    return copysign(is_above_floor(remainder, b) ? remainder + b : remainder, b);
}

// The floor of a / b would be wrong where that division rounds up to a whole number.
template <class Float>
__device__ inline Float floored_quotient(Float a, Float b) {
    if (b == 0) return a / b;
    Float remainder = fmod(a, b);
    Float nearly_whole = (a - remainder) / b - Float(is_above_floor(remainder, b));
    Float whole = floor(nearly_whole);
    if (nearly_whole - whole > Float(0.5)) whole += 1;
    return copysign(whole, a / b);
}
