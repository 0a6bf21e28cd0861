// The running totals of some counts, on one thread. There are far fewer of them than of elements.

KERNEL {
    uint32 total = 0;
    for (Index i = 0; i < length; i++) {
        prefixes[i] = EXCLUSIVE ? total : total + counts[i];
        total += counts[i];
    }
}
