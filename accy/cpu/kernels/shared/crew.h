// Shares a stage's groups out between the calling thread and a crew of helper threads.
//
// A helper that finishes waits a fraction of a millisecond for another stage, and then exits. So
// stages that follow closely start no threads, and an idle process has none. The caller never waits
// for a helper to arrive: it does whatever groups are left itself.

#include "shared/system.h"

using Index = unsigned long long;

struct Stage {
    void (*kernel)(void* const* buffers, const Index* scalars, Index group, Index worker,
                   int* hazards);
    const Index* positions;  // The positions of its buffers among the plan's.
    Index buffer_count;
    const Index* scalars;
    Index groups, threads;
};

// One run of a stage.
struct Shift {
    const Stage& stage;
    void* const* buffers;
    FloatMode float_mode;  // The caller's, such as whether it flushes subnormals.
    Index threads;
    Index next_group, next_worker;
    int hazards;
};

// The crew serves one caller at a time. A forked child inherits these counts, but no threads, so
// the counts say which process they belong to.
static struct {
    Index process, process_in_charge;
    Index helpers;
    Shift* shift;
    Index shifts_posted;
    Index helpers_at_work;  // The shift is on its caller's stack, which must outlast these.
} crew;

constexpr int IDLE_POLLS = 1000;

template <class T>
inline T load(T& shared) {
    return __atomic_load_n(&shared, __ATOMIC_SEQ_CST);
}
template <class T>
inline void store(T& shared, T value) {
    __atomic_store_n(&shared, value, __ATOMIC_SEQ_CST);
}
inline Index add(Index& shared, Index step) {
    return __atomic_fetch_add(&shared, step, __ATOMIC_SEQ_CST);
}
inline bool replace(Index& shared, Index old, Index value) {
    constexpr int ORDER = __ATOMIC_SEQ_CST;
    return __atomic_compare_exchange_n(&shared, &old, value, false, ORDER, ORDER);
}

static void* help(void*);

// Starts one more helper, if there is work for it. Helpers do so too, so their number doubles.
static void recruit(Shift& shift) {
    const Index helpers = load(crew.helpers);
    if (helpers + 1 >= load(shift.threads) || load(shift.next_group) >= shift.stage.groups) return;
    if (!replace(crew.helpers, helpers, helpers + 1) || start_thread(help)) return;
    add(crew.helpers, -1);
    store(shift.threads, helpers + 1);  // The system refuses more.
}

// Groups are taken in order, so a group may safely wait for an earlier one, which some thread has
// already taken.
template <class BeforeEachGroup>
inline void work(Shift& shift, Index worker, BeforeEachGroup before_each_group) {
    const Stage& stage = shift.stage;
    int hazards = 0;
    start_arithmetic(shift.float_mode);
    for (Index group; (group = add(shift.next_group, 1)) < stage.groups;) {
        before_each_group();
        stage.kernel(shift.buffers, stage.scalars, group, worker, &hazards);
    }
    // These are the numbers of Python's `Hazard`.
    const unsigned flags = float_flags();
    hazards |= (flags & OVERFLOW_FLAG ? 2 : 0) | (flags & UNDERFLOW_FLAG ? 4 : 0) |
               (flags & INVALID_FLAG ? 8 : 0);
    __atomic_fetch_or(&shift.hazards, hazards, __ATOMIC_RELAXED);
}

static void* help(void*) {
    Index shifts_seen = 0;
    for (int polls = 0; polls < IDLE_POLLS; polls++, yield_the_core()) {
        if (load(crew.shifts_posted) == shifts_seen) continue;
        shifts_seen = load(crew.shifts_posted);
        add(crew.helpers_at_work, 1);
        if (Shift* shift = load(crew.shift)) {
            if (const Index worker = add(shift->next_worker, 1); worker < load(shift->threads)) {
                work(*shift, worker, [=] { recruit(*shift); });
                polls = 0;
            }
        }
        add(crew.helpers_at_work, -1);
    }
    add(crew.helpers, -1);
    return nullptr;
}

// Posts the shift to the crew, unless another caller has it.
static bool take_charge(Shift& shift) {
    const Index process = process_id(), in_charge = load(crew.process_in_charge);
    if (in_charge == process || !replace(crew.process_in_charge, in_charge, process)) return false;
    if (crew.process != process) crew.process = process, crew.helpers = crew.helpers_at_work = 0;
    store(crew.shift, &shift);
    add(crew.shifts_posted, 1);
    return true;
}

// Returns the hazards that any thread met.
static int run_stage(const Stage& stage, void* const* buffers, Index most_threads) {
    const Index threads = stage.threads < most_threads ? stage.threads : most_threads;
    Shift shift = {stage, buffers, float_mode(), threads, 0, 1, 0};
    bool is_in_charge = false;
    work(shift, 0, [&] {
        if (threads == 1 || stage.groups == 1) return;
        if (is_in_charge || (is_in_charge = take_charge(shift))) recruit(shift), recruit(shift);
    });
    if (is_in_charge) {
        store<Shift*>(crew.shift, nullptr);
        while (load(crew.helpers_at_work)) yield_the_core();
        store<Index>(crew.process_in_charge, 0);
    }
    return shift.hazards;
}
