// Runs a call's stages in turn, and shares each one's groups out among threads.
//
// Threads last only for a stage. That costs some tens of microseconds, and leaves no state for a
// fork, another caller or another library's OpenMP to trip over.

#include <fenv.h>
#include <pthread.h>

using Index = unsigned long long;

constexpr int RANGE_ERRORS = FE_OVERFLOW | FE_UNDERFLOW;

struct Stage {
    void (*kernel)(void* const* buffers, const Index* scalars, Index group, Index worker);
    const Index* positions;  // Of its buffers, among the call's.
    Index buffers;
    const Index* scalars;
    Index groups, threads;
};

struct Worker {
    const Stage* stage;
    void* const* buffers;
    Index* ticket;
    int* range_errors;  // The floating-point flags of every worker, combined.
    Index number, threads;
};

// Groups are taken in order, so one may wait for an earlier one: that has a thread already.
static void* work(void* given) {
    const Worker& self = *static_cast<Worker*>(given);
    const Stage& stage = *self.stage;
    // Each worker starts two more. If the system refuses one, the others do its share.
    pthread_t threads[2];
    Worker children[2] = {self, self};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 21);
    int started = 0;
    for (Index number = 2 * self.number + 1; number <= 2 * self.number + 2; number++) {
        if (number >= self.threads || number >= stage.groups) break;
        children[started].number = number;
        started += pthread_create(&threads[started], &attributes, work, &children[started]) == 0;
    }
    pthread_attr_destroy(&attributes);
    feclearexcept(RANGE_ERRORS);
    for (Index group;
         (group = __atomic_fetch_add(self.ticket, 1, __ATOMIC_RELAXED)) < stage.groups;) {
        stage.kernel(self.buffers, stage.scalars, group, self.number);
    }
    __atomic_fetch_or(self.range_errors, fetestexcept(RANGE_ERRORS), __ATOMIC_RELAXED);
    while (started) pthread_join(threads[--started], nullptr);
    return nullptr;
}

// Returns whether any arithmetic overflowed or underflowed.
extern "C" bool entry(const Stage* stages, Index count, void* const* buffers, Index most_threads) {
    int range_errors = 0;
    for (const Stage* stage = stages; stage < stages + count; stage++) {
        void** bound = static_cast<void**>(__builtin_alloca(stage->buffers * sizeof(void*)));
        for (Index k = 0; k < stage->buffers; k++) bound[k] = buffers[stage->positions[k]];
        Index ticket = 0;
        const Index threads = stage->threads < most_threads ? stage->threads : most_threads;
        Worker first = {stage, bound, &ticket, &range_errors, 0, threads};
        work(&first);
    }
    return range_errors;
}
