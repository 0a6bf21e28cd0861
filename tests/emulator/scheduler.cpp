// Runs a CUDA grid on the CPU, with a fiber for each thread.
//
// A few blocks are alive at once, and they start in a seeded random order. One warp at a time runs
// for a random stretch, so warps drift far apart wherever no barrier holds them together. Threads
// give way at barriers, shuffles, atomics and sleeps. Memory is sequentially consistent here, so
// this cannot show a fault that needs a weak memory model.

#include <link.h>
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <random>
#include <vector>

#include "builtins.h"

Index threadIdx, blockIdx, blockDim, gridDim;

namespace {

constexpr size_t STACK_BYTES = 32 << 10;
constexpr int MOST_BLOCKS = 6;
constexpr int PATIENCE = 20000;  // Turns without progress that make a deadlock.

enum State { RUNNABLE, AT_BARRIER, AT_SHUFFLE, LEFT };

struct Fiber {
    std::unique_ptr<char[]> stack{new char[STACK_BYTES]};
    jmp_buf resume;
    bool started = false, sleeping = false;
    State state;
    unsigned mask, votes;
    int from_lane;
    unsigned long long offered, received;
};

struct Warp {
    unsigned shuffling, left;
};

struct Block {
    bool alive = false;
    Index index;
    std::vector<Fiber> fibers;
    std::vector<Warp> warps;
    std::vector<char> shared;
    unsigned at_barrier, left;
    bool any;
};

Block blocks[MOST_BLOCKS];
Block* block;  // Whose shared memory is in place.
Fiber* fiber;
unsigned thread, threads;
void (*kernel)(void**);
void** arguments;
char* shared;
size_t shared_bytes;
jmp_buf scheduler;
const char* fault;
int idle_turns;

void give_way() {
    if (!_setjmp(fiber->resume)) _longjmp(scheduler, 1);
}

[[noreturn]] void fail(const char* message) {
    fault = message;
    _longjmp(scheduler, 1);
}

void check_no_one_waits_for_the_departed() {
    if (block->at_barrier && block->left) fail("a barrier waits for a thread that has left");
    Warp& warp = block->warps[thread / 32];
    if (!warp.shuffling || !warp.left) return;
    if (block->fibers[thread / 32 * 32 + __builtin_ctz(warp.shuffling)].mask & warp.left) {
        fail("a shuffle's mask names a lane that has left");
    }
}

void fiber_main() {
    for (;;) {
        kernel(arguments);
        fiber->state = LEFT;
        block->left++;
        block->warps[thread / 32].left |= 1u << thread % 32;
        check_no_one_waits_for_the_departed();
        give_way();
    }
}

void run_thread(unsigned index) {
    thread = index;
    fiber = &block->fibers[index];
    threadIdx = {index % blockDim.x, index / blockDim.x % blockDim.y,
                 index / blockDim.x / blockDim.y};
    if (_setjmp(scheduler)) return;
    if (fiber->started) _longjmp(fiber->resume, 1);
    fiber->started = true;
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = fiber->stack.get();
    context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&context, fiber_main, 0);
    setcontext(&context);
}

void switch_to(Block& next) {
    if (block == &next) return;
    if (block) std::copy_n(shared, shared_bytes, block->shared.begin());
    block = &next;
    blockIdx = next.index;
    std::copy_n(next.shared.begin(), shared_bytes, shared);
}

void start(Block& next, unsigned number) {
    if (block == &next) block = nullptr;
    next.alive = true;
    next.index = {number % gridDim.x, number / gridDim.x % gridDim.y,
                  number / gridDim.x / gridDim.y};
    next.fibers.resize(std::max<size_t>(next.fibers.size(), threads));
    for (unsigned i = 0; i < threads; i++) next.fibers[i].state = RUNNABLE;
    next.warps.assign((threads + 31) / 32, {});
    next.shared.assign(shared_bytes, '\xff');
    next.at_barrier = next.left = next.any = 0;
}

// Runs each lane of a warp that can run, in a scrambled order. Returns whether any made progress.
bool step(unsigned warp, unsigned scramble) {
    bool progress = false;
    for (unsigned lane = 0; lane < 32 && !fault; lane++) {
        unsigned index = warp * 32 + (lane ^ scramble);
        if (index >= threads || block->fibers[index].state != RUNNABLE) continue;
        run_thread(index);
        progress |= !fiber->sleeping;
    }
    return progress;
}

int find_shared_memory(dl_phdr_info* module, size_t, void*) {
    const ElfW(Phdr)* storage = nullptr;
    bool holds_kernel = false;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr)& segment = module->dlpi_phdr[i];
        size_t offset = reinterpret_cast<size_t>(kernel) - module->dlpi_addr - segment.p_vaddr;
        holds_kernel |= segment.p_type == PT_LOAD && offset < segment.p_memsz;
        if (segment.p_type == PT_TLS) storage = &segment;
    }
    if (!holds_kernel) return 0;
    // The loader allocates it on first use.
    size_t request[2] = {module->dlpi_tls_modid, 0};
    extern void* tls_address(size_t*) asm("__tls_get_addr");
    shared = storage ? static_cast<char*>(tls_address(request)) : nullptr;
    shared_bytes = storage ? storage->p_memsz : 0;
    return 1;
}

void run_grid(unsigned seed) {
    std::mt19937 random(seed);
    std::vector<unsigned> waiting(size_t{gridDim.x} * gridDim.y * gridDim.z);
    std::iota(waiting.begin(), waiting.end(), 0);
    std::shuffle(waiting.begin(), waiting.end(), random);
    size_t unfinished = waiting.size();
    unsigned slots = std::min<size_t>(2 + random() % (MOST_BLOCKS - 1), unfinished);
    idle_turns = 0;
    while (unfinished && !fault) {
        Block& next = blocks[random() % slots];
        if (!next.alive && waiting.empty()) continue;
        if (!next.alive) {
            start(next, waiting.back());
            waiting.pop_back();
        }
        switch_to(next);
        for (unsigned turns = 1 + random() % (2 * next.warps.size()); turns && !fault; turns--) {
            unsigned warp = random() % next.warps.size(), stretch = 1u << random() % 10;
            idle_turns++;
            while (stretch-- && step(warp, random() % 32)) idle_turns = 0;
        }
        if (next.left == threads) {
            next.alive = false;
            unfinished--;
        }
        if (idle_turns > PATIENCE) fault = "deadlock";
    }
}

}  // namespace

extern "C" {

int __syncthreads_or(int predicate) {
    fiber->state = AT_BARRIER;
    block->any |= predicate != 0;
    block->at_barrier++;
    check_no_one_waits_for_the_departed();
    if (block->at_barrier == threads) {
        for (unsigned i = 0; i < threads; i++) {
            block->fibers[i].state = RUNNABLE;
            block->fibers[i].received = block->any;
        }
        block->at_barrier = block->any = 0;
    }
    give_way();
    return fiber->received;
}

unsigned long long emulator_shuffle(unsigned mask, unsigned long long bits, int from_lane) {
    if (!(mask >> thread % 32 & mask >> (from_lane & 31) & 1)) fail("a lane is not in its mask");
    fiber->state = AT_SHUFFLE;
    fiber->mask = mask;
    fiber->from_lane = from_lane & 31;
    fiber->offered = bits;
    Warp& warp = block->warps[thread / 32];
    warp.shuffling |= 1u << thread % 32;
    check_no_one_waits_for_the_departed();
    if ((warp.shuffling & mask) == mask) {
        Fiber* lanes = &block->fibers[thread / 32 * 32];
        unsigned votes = 0;
        for (int lane = 0; lane < 32; lane++) {
            if (mask >> lane & 1) votes |= (lanes[lane].offered & 1) << lane;
        }
        for (int lane = 0; lane < 32; lane++) {
            if (!(mask >> lane & 1)) continue;
            lanes[lane].votes = votes;
            lanes[lane].received = lanes[lanes[lane].from_lane].offered;
            lanes[lane].state = RUNNABLE;
        }
        warp.shuffling &= ~mask;
    }
    give_way();
    return fiber->received;
}

unsigned __ballot_sync(unsigned mask, int predicate) {
    emulator_shuffle(mask, predicate != 0, thread % 32);
    return fiber->votes;
}

void emulator_sleep() {
    fiber->sleeping = true;
    give_way();
    fiber->sleeping = false;
}

void emulator_yield() { give_way(); }

// g++ calls these for -fsanitize=alignment,bounds,float-cast-overflow.
void __ubsan_handle_type_mismatch_v1(void*, void*) { fail("misaligned access"); }
void __ubsan_handle_out_of_bounds(void*, void*) { fail("an array's index is out of bounds"); }
void __ubsan_handle_float_cast_overflow(void*, void*) { fail("a float is cast out of range"); }

float emulator_from_half(unsigned short bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                      : exponent     ? std::ldexp(1024.f + fraction, exponent - 25)
                                     : std::ldexp(float(fraction), -24);
    return bits >> 15 ? -magnitude : magnitude;
}

unsigned short emulator_to_half(float value) {
    if (std::isnan(value)) return 0x7e00;
    float magnitude = std::min(std::abs(value), 65536.f);
    int exponent = std::max(std::ilogb(magnitude), -14);
    int steps = std::nearbyint(std::ldexp(magnitude, 10 - exponent));
    return std::signbit(value) << 15 | (((exponent + 14) << 10) + steps);
}

// Returns null, or what went wrong.
const char* emulator_launch(void (*entry)(void**), void** values, const Index* grid,
                            const Index* shape, unsigned seed) {
    kernel = entry;
    arguments = values;
    gridDim = *grid;
    blockDim = *shape;
    threads = shape->x * shape->y * shape->z;
    block = nullptr;
    fault = nullptr;
    dl_iterate_phdr(find_shared_memory, nullptr);

    struct sigaction guard = {}, previous;
    guard.sa_handler = [](int) { fail("access outside an allocation"); };
    guard.sa_flags = SA_NODEFER;
    sigaction(SIGSEGV, &guard, &previous);
    run_grid(seed);
    sigaction(SIGSEGV, &previous, nullptr);

    if (fault) {
        for (Block& abandoned : blocks) abandoned = {};
    }
    return fault;
}
}
