// Gives each distinct key a slot of one hash table, which all threads fill together.
//
// A slot that holds 0 is empty, so the key 0 has a slot of its own, after the table. Which slot a
// key gets may depend on the threads' timing, but equal keys always get the same one.

constexpr Index RUN = 1024, AHEAD = 16;

// Each bit of the key reaches the top bits, or keys with a pattern would crowd together.
inline uint64 hash_of(uint64 key) {
    key *= 0x9e3779b97f4a7c15;
    return (key ^ key >> 32) * 0xd6e8feb86659fd93;
}

KERNEL {
    const int shift = 64 - __builtin_ctzll(capacity);
    const Index end = lesser((group + 1) * height, count);
    for (Index first = group * height; first < end; first += RUN) {
        if (read_once(filled) > capacity / 2) return;
        const Index length = lesser(end - first, RUN);
        uint64 keys[RUN];
        uint32 homes[RUN + AHEAD] = {}, missed[RUN + 1], added = 0;
        along_a_row(0, length, [&](Index i) {
            keys[i] = x[first + i];
            slots[first + i] = homes[i] = keys[i] ? hash_of(keys[i]) >> shift : capacity;
        });
        // Most keys are in their first slot. This lists the others, with no branch to mispredict.
        Index misses = 0;
        for (Index i = 0; i < length; i++) {
            prefetched(table + homes[i + AHEAD]);
            missed[misses] = i, misses += (read_once(table + homes[i]) != keys[i]) | !keys[i];
        }
        for (Index k = 0; k < misses; k++) {
            const uint64 key = keys[missed[k]];
            Index slot = homes[missed[k]];
            // Other threads may fill the whole table before this one looks at the count again.
            for (Index probes = 0; key && probes < capacity; probes++) {
                uint64 held = read_once(table + slot);
                if (!held && __atomic_compare_exchange_n(table + slot, &held, key, false,
                                                         __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
                    held = key, added++;
                }
                if (held == key) break;
                slot = (slot + 1) & (capacity - 1);
            }
            if (!key && !read_once(filled + 1)) __atomic_store_n(filled + 1, 1, __ATOMIC_RELAXED);
            slots[first + missed[k]] = slot;
        }
        if (added) __atomic_fetch_add(filled, added, __ATOMIC_RELAXED);
    }
}
