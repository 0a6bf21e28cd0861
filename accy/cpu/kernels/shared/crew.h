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

struct StageRun {
    const Stage& stage;
    void* const* buffers;
    FloatMode float_mode;  // The caller's, such as whether it flushes subnormals.
    Index threads;
    Index next_group, next_worker;
    int hazards;
};

// The crew serves one caller at a time. A forked child inherits all this, but no threads.
static struct {
    Index locked_by;   // The id of the process whose caller has the crew, or 0.
    Index counted_in;  // The id of the process that the counts belong to.
    Index helpers;
    StageRun* run;
    Index runs_posted;
    Index helpers_at_work;  // The run is on its caller's stack, which must outlast these.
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
inline bool compare_and_swap(Index& shared, Index old, Index value) {
    constexpr int ORDER = __ATOMIC_SEQ_CST;
    return __atomic_compare_exchange_n(&shared, &old, value, false, ORDER, ORDER);
}

static void* help(void*);

// Starts one more helper, if there is work for it. Helpers do so too, so their number doubles.
static void recruit(StageRun& run) {
    const Index helpers = load(crew.helpers);
    if (helpers + 1 >= load(run.threads) || load(run.next_group) >= run.stage.groups) return;
    if (!compare_and_swap(crew.helpers, helpers, helpers + 1) || start_thread(help)) return;
    add(crew.helpers, -1);
    store(run.threads, helpers + 1);  // The system refuses more.
}

// Groups are taken in order, so a group may safely wait for an earlier one, which some thread has
// already taken.
template <class BeforeEachGroup>
inline void work(StageRun& run, Index worker, BeforeEachGroup before_each_group) {
    const Stage& stage = run.stage;
    int hazards = 0;
    start_arithmetic(run.float_mode);
    for (Index group; (group = add(run.next_group, 1)) < stage.groups;) {
        before_each_group();
        stage.kernel(run.buffers, stage.scalars, group, worker, &hazards);
    }
    // These are the numbers of Python's `Hazard`.
    const unsigned flags = float_flags();
    hazards |= (flags & OVERFLOW_FLAG ? 2 : 0) | (flags & UNDERFLOW_FLAG ? 4 : 0) |
               (flags & INVALID_FLAG ? 8 : 0);
    __atomic_fetch_or(&run.hazards, hazards, __ATOMIC_RELAXED);
}

static void* help(void*) {
    Index runs_seen = 0;
    for (int polls = 0; polls < IDLE_POLLS; polls++, yield_the_core()) {
        if (load(crew.runs_posted) == runs_seen) continue;
        runs_seen = load(crew.runs_posted);
        add(crew.helpers_at_work, 1);
        if (StageRun* run = load(crew.run)) {
            if (const Index worker = add(run->next_worker, 1); worker < load(run->threads)) {
                work(*run, worker, [=] { recruit(*run); });
                polls = 0;
            }
        }
        add(crew.helpers_at_work, -1);
    }
    add(crew.helpers, -1);
    return nullptr;
}

// Posts the run to the crew, unless another caller has it.
static bool take_charge(StageRun& run) {
    const Index process = process_id(), in_charge = load(crew.locked_by);
    if (in_charge == process || !compare_and_swap(crew.locked_by, in_charge, process)) return false;
    if (crew.counted_in != process) crew.helpers = crew.helpers_at_work = 0;
    crew.counted_in = process;
    store(crew.run, &run);
    add(crew.runs_posted, 1);
    return true;
}

// A calling library's OpenMP threads spin between its own loops, and would take the cores from the
// crew. So it may lend them, by the address of its GOMP_parallel.
struct Threads {
    Index most;
    void (*run_in_team)(void (*body)(void*), void* argument, unsigned threads, unsigned flags);
};

static void work_in_team(void* argument) {
    StageRun& run = *static_cast<StageRun*>(argument);
    const FloatMode own_mode = float_mode();
    if (const Index worker = add(run.next_worker, 1); worker < run.threads) work(run, worker, [] {});
    start_arithmetic(own_mode);
}

// Returns the hazards that any thread met.
static int run_stage(const Stage& stage, void* const* buffers, Threads allowed) {
    const Index threads = stage.threads < allowed.most ? stage.threads : allowed.most;
    StageRun run = {stage, buffers, float_mode(), threads, 0, 1, 0};
    if (allowed.run_in_team && threads > 1 && stage.groups > 1) {
        run.next_worker = 0;
        // A smaller team would end the other threads, and the library would start them again.
        allowed.run_in_team(work_in_team, &run, allowed.most, 0);
        return run.hazards;
    }
    bool is_in_charge = false;
    work(run, 0, [&] {
        if (threads == 1 || stage.groups == 1) return;
        if (is_in_charge || (is_in_charge = take_charge(run))) recruit(run), recruit(run);
    });
    if (is_in_charge) {
        store<StageRun*>(crew.run, nullptr);
        while (load(crew.helpers_at_work)) yield_the_core();
        store<Index>(crew.locked_by, 0);
    }
    return run.hazards;
}
