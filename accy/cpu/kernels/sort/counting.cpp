// Sorts a few ids on one thread, by counting. Those that are out of range go last.

KERNEL {
    // The keys are a copy, as another thread may change the ids between the passes.
    for (Index row = 0; row < rows; row++) keys[row] = lesser(ids[row], segments);
    for (Index id = 0; id <= segments; id++) offsets[id] = 0;
    NOT_UNROLLED for (Index row = 0; row < rows; row++) offsets[keys[row]]++;
    NOT_UNROLLED for (Index id = 1; id <= segments; id++) offsets[id] += offsets[id - 1];
    // Each offset moves back from its segment's end to its start.
    NOT_UNROLLED for (Index row = rows; row--;) order[--offsets[keys[row]]] = row;
}
