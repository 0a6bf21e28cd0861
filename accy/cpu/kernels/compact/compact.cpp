// Selection by a mask. `ends` has the number kept up to the end of each tile, and y has room for
// `kept`, which may be too few if another thread changes the mask.

#ifdef COUNT_KEPT

KERNEL {
    uint32 total = 0;
    for (Index i = group * height; i < lesser((group + 1) * height, count); i++) {
        total += mask[i] != 0;
    }
    counts[group] = total;
}

#else

constexpr Index RUN = 1024, WORD = sizeof(uint64);

KERNEL {
    Index place = lesser(group ? ends[group - 1] : 0, kept);
    const Index room = clamp(ends[group], place, kept), end = lesser((group + 1) * height, count);
    y_Element held[RUN];
    for (Index begin = group * height; begin < end; begin += RUN) {
        Index taken = 0;
        // To avoid a branch, every element is written, and the next overwrites it unless it is
        // kept.
        auto take = [&](Index i) {
#ifdef KEEP_ELEMENTS
            held[taken] = x[i];
#else
            held[taken] = i;
#endif
            taken += mask[i] != 0;
        };
        Index i = begin;
        for (; i + 4 * WORD <= lesser(begin + RUN, end); i += 4 * WORD) {
            uint64 words[4];
            __builtin_memcpy(words, mask + i, sizeof words);
            if (!(words[0] | words[1] | words[2] | words[3])) continue;
            _Pragma("GCC unroll 8") for (Index k = 0; k < 4 * WORD; k++) take(i + k);
        }
        for (; i < lesser(begin + RUN, end); i++) take(i);
        taken = lesser(taken, room - place);
        __builtin_memcpy(y + place, held, taken * sizeof(y_Element));
        place += taken;
    }
}

#endif
