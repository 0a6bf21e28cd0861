// Runs a call's stages in turn, and shares each one's groups out among threads.
//
// Threads last only for a stage. That costs some tens of microseconds, and leaves no state for a
// fork, another caller or another library's OpenMP to trip over.

#include "shared/system.h"

using Index = unsigned long long;

// This thread's floating-point exceptions since its flags were cleared, as a Python `Hazard`.
static int hazards_met() {
    const unsigned flags = float_flags();
    return (flags & OVERFLOW_FLAG ? 2 : 0) | (flags & UNDERFLOW_FLAG ? 4 : 0) |
           (flags & INVALID_FLAG ? 8 : 0);
}

struct Stage {
    void (*kernel)(void* const* buffers, const Index* scalars, Index group, Index worker);
    const Index* positions;  // The positions of its buffers among the call's.
    Index buffers;
    const Index* scalars;
    Index groups, threads;
};

struct Worker {
    const Stage* stage;
    void* const* buffers;
    Index* ticket;
    int* hazards;
    Index number, threads;
};

// A worker's loop. Groups are taken in order, so a group may safely wait for an earlier one, which
// some thread has already taken.
static void* work(void* given) {
    const Worker& self = *static_cast<Worker*>(given);
    const Stage& stage = *self.stage;
    // Each worker starts two more. If the system refuses one, the others do its share.
    Thread threads[2];
    Worker children[2] = {self, self};
    int started = 0;
    for (Index number = 2 * self.number + 1; number <= 2 * self.number + 2; number++) {
        if (number >= self.threads || number >= stage.groups) break;
        children[started].number = number;
        started += start_thread(&threads[started], work, &children[started]);
    }
    clear_float_flags();
    for (Index group;
         (group = __atomic_fetch_add(self.ticket, 1, __ATOMIC_RELAXED)) < stage.groups;) {
        stage.kernel(self.buffers, stage.scalars, group, self.number);
    }
    __atomic_fetch_or(self.hazards, hazards_met(), __ATOMIC_RELAXED);
    while (started) join_thread(threads[--started]);
    return nullptr;
}

// Returns the hazards that any thread met.
EXPORTED int entry(const Stage* stages, Index count, void* const* buffers, Index most_threads) {
    int hazards = 0;
    for (const Stage* stage = stages; stage < stages + count; stage++) {
        void** bound = static_cast<void**>(__builtin_alloca(stage->buffers * sizeof(void*)));
        for (Index k = 0; k < stage->buffers; k++) bound[k] = buffers[stage->positions[k]];
        Index ticket = 0;
        const Index threads = stage->threads < most_threads ? stage->threads : most_threads;
        Worker first = {stage, bound, &ticket, &hazards, 0, threads};
        work(&first);
    }
    return hazards;
}
