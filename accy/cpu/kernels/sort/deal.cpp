// A counting sort of values by their ids, in one pass through memory. Each part of the rows has a
// count, and then a place to write, for each id.
//
// The ids are accy's own copy, so both passes see the same ones, and none is past `segments`.

constexpr Index AHEAD = 16;

KERNEL {
    const Index height = ceil_div(rows, groups), end = lesser((group + 1) * height, rows);
    uint32* const own = tables + group * (segments + 1);
#ifdef COUNT_IDS
    for (Index id = 0; id <= segments; id++) own[id] = 0;
    for (Index row = group * height; row < end; row++) own[ids[row]]++;
    for (Index id = 0; id <= segments; id++) counts[id * groups + group] = own[id];
#else
    for (Index id = 0; id <= segments; id++) own[id] = prefixes[id * groups + group];
    for (Index id = 0; !group && id <= segments; id++) offsets[id] = own[id];
    for (Index row = group * height; row < end; row++) {
        __builtin_prefetch(y + own[ids[lesser(row + AHEAD, rows - 1)]], 1);
        y[own[ids[row]]++] = x[row];
    }
#endif
}
