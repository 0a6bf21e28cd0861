// `cast<To>(value)` converts as NumPy's `astype` does.

struct __half;  // Its header is slow to compile, so only kernels that hold one include it.

template <class A, class B>
constexpr bool same = false;
template <class A>
constexpr bool same<A, A> = true;
template <class T>
constexpr bool is_float = same<T, float32> || same<T, float64>;
template <class T>
constexpr bool is_scaled = same<T, scaled32> || same<T, scaled64>;

template <class To, class From>
__device__ inline To cast(From value) {
    if constexpr (same<To, From>) {
        return value;
    } else if constexpr (same<From, Bool>) {
        return cast<To>(uint32(value));
    } else if constexpr (same<From, __half>) {
        return cast<To>(float32(value));
    } else if constexpr (is_scaled<From>) {
        return cast<To>(ldexp(value.fraction, int32(value.exponent)));
    } else if constexpr (is_scaled<To>) {
        int32 exponent;
        auto fraction = frexp(cast<decltype(To::fraction)>(value), &exponent);
        return {fraction, exponent};
    } else if constexpr (same<To, Bool>) {
        return {value != 0};
    } else if constexpr (same<To, __half> && !is_float<From>) {
        return To(float32(value));
    } else if constexpr (is_float<From> && !is_float<To> && !same<To, __half>) {
        // Through 64 bits, so that a narrower integer wraps. The GPU's own conversion saturates.
        return To(value < 0 ? uint64(int64(value)) : uint64(value));
    } else {
        return To(value);
    }
}
