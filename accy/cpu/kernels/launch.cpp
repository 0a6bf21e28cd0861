// Runs a plan: finds its buffers, and shares out each of its stages in turn.

#include "shared/crew.h"

// NumPy's C interface has an array's data pointer just after the header of its Python object.
// Reading it here is several times quicker than asking Python for it.
static void* data_of(const char* array, Index header_bytes) {
    return *reinterpret_cast<void* const*>(array + header_bytes);
}

struct Buffer {
    // Both kinds of array take the next of the call's arrays. A new one has its pages mapped early.
    enum : Index { ARRAY, NEW_ARRAY, ON_STACK } kind;
    Index bytes, needs_zeroing;
};

struct Plan {
    const Buffer* buffers;
    Index buffer_count;
    const Stage* stages;
    Index stage_count;
    Index header_bytes, threads;
};

constexpr Index HUGE_PAGE = 1 << 21;

// The first write to a page makes the system clear it, and two threads that write to one new huge
// page each clear a copy. So each page is first given to one thread.
static void prepare_page(void* const* start, const Index* scalars, Index page, Index, int*) {
    const Buffer& buffer = *reinterpret_cast<const Buffer*>(scalars);
    const Index first = Index(*start), last = first + buffer.bytes;
    const Index begin = (first & -HUGE_PAGE) + page * HUGE_PAGE, end = begin + HUGE_PAGE;
    const Index from = begin < first ? first : begin, to = end < last ? end : last;
    if (buffer.needs_zeroing) __builtin_memset(reinterpret_cast<void*>(from), 0, to - from);
    else if (to - from == HUGE_PAGE) map_for_writing(reinterpret_cast<void*>(from), HUGE_PAGE);
}

// Returns the hazards that any thread met.
EXPORTED int entry(const Plan* plan, const char* const* arrays, Index most_threads, Index team) {
    const Threads threads = {most_threads, reinterpret_cast<decltype(Threads::run_in_team)>(team)};
    void** buffers = static_cast<void**>(__builtin_alloca(plan->buffer_count * sizeof(void*)));
    for (Index k = 0; k < plan->buffer_count; k++) {
        const Buffer& own = plan->buffers[k];
        if (own.kind == own.ON_STACK) buffers[k] = __builtin_alloca(own.bytes);
        else buffers[k] = data_of(*arrays++, plan->header_bytes);
        if (own.bytes >= 2 * HUGE_PAGE && (own.needs_zeroing || own.kind == own.NEW_ARRAY)) {
            const Index pages = (Index(buffers[k]) % HUGE_PAGE + own.bytes - 1) / HUGE_PAGE + 1;
            const Index* scalars = reinterpret_cast<const Index*>(&own);
            const Stage preparing = {prepare_page, nullptr, 0, scalars, pages, plan->threads};
            run_stage(preparing, buffers + k, threads);
        } else if (own.needs_zeroing) {
            __builtin_memset(buffers[k], 0, own.bytes);
        }
    }
    int hazards = 0;
    for (const Stage* stage = plan->stages; stage < plan->stages + plan->stage_count; stage++) {
        void** bound = static_cast<void**>(__builtin_alloca(stage->buffer_count * sizeof(void*)));
        for (Index k = 0; k < stage->buffer_count; k++) bound[k] = buffers[stage->positions[k]];
        hazards |= run_stage(*stage, bound, threads);
    }
    return hazards;
}
