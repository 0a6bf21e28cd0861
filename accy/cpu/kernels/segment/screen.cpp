// Looks for a stray among offsets, ids or indices. Only if there is one does Python find out which.

KERNEL {
    const Index begin = group * height, end = lesser(begin + height, count);
#ifdef OFFSETS
    x_Element decreases = 0;
    for (Index i = greater(begin, 1); i < end; i++) decreases |= x[i] < x[i - 1];
    if (decreases || x[0] != 0 || Index(x[count - 1]) != limit) hazards |= STRAY;
#else
    // x is unsigned here. Adding `shift` takes the least value that is allowed to 0.
    x_Element greatest = 0;
    for (Index i = begin; i < end; i++) {
        const x_Element shifted = x[i] + x_Element(shift);
        greatest = shifted > greatest ? shifted : greatest;
    }
    if (greatest >= limit) hazards |= STRAY;
#endif
}
