// NumPy's shortcuts for an exponent that all elements share. It follows op_sqrt and op_power.
template <class Float>
__device__ inline Float op_power_by_number(Float base, Float exponent) {
    if (exponent == 2) return op_multiply(base, base);
    if (exponent == Float(0.5)) return op_sqrt(base);
    if (exponent == 1) return base;
    if (exponent == -1) return op_divide(Float(1), base);
    return op_power(base, exponent);
}
