// An Acc as words. One of fewer than four takes the first.

uvec4 words_of(float value) { return uvec4(floatBitsToUint(value)); }
uvec4 words_of(uint value) { return uvec4(value); }
uvec4 words_of(int value) { return uvec4(value); }
uvec4 words_of(uvec2 value) { return value.xyxy; }
uvec4 words_of(ivec2 value) { return uvec4(value.xyxy); }
uvec4 words_of(Double value) { return value.bits.xyxy; }
uvec4 words_of(Scaled v) { return uvec4(floatBitsToUint(v.fraction), v.exponent, 0u, 0u); }
uvec4 words_of(Real v) { return uvec4(v.digits, v.exponent, floatBitsToUint(v.kind)); }

Acc from_words(uvec4 words) {
#if defined(ACCUMULATOR_float32)
    return uintBitsToFloat(words.x);
#elif defined(ACCUMULATOR_scaled32)
    return Scaled(uintBitsToFloat(words.x), int(words.y));
#elif defined(ACCUMULATOR_scaled64)
    return Real(words.xy, int(words.z), uintBitsToFloat(words.w));
#else
    return Acc(words.xy);
#endif
}
