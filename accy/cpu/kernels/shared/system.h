// All that the kernels do differently on Linux, macOS and Windows, and on x86-64 and Arm.
//
// The bundled compiler has no headers, so the system's functions are declared here.

using Thread = void*;
using ThreadBody = void* (*)(void*);
constexpr unsigned THREAD_STACK_BYTES = 1 << 21;

#ifdef _WIN32

#define EXPORTED extern "C" __declspec(dllexport)

extern "C" {
Thread CreateThread(void*, unsigned long long, ThreadBody, void*, unsigned, void*);
int CloseHandle(Thread), SwitchToThread();
int _fltused;  // Code that uses floats refers to this, which a C runtime would define.
}

inline bool start_thread(ThreadBody body) {
    constexpr unsigned ONLY_RESERVE_THE_STACK = 0x10000;
    const Thread thread =
        CreateThread(nullptr, THREAD_STACK_BYTES, body, nullptr, ONLY_RESERVE_THE_STACK, nullptr);
    if (thread) CloseHandle(thread);
    return thread != nullptr;
}
inline int process_id() { return 1; }  // Only a fork would need it.
inline void yield_the_core() { SwitchToThread(); }

#else

#define EXPORTED extern "C" __attribute__((visibility("default")))

struct ThreadAttributes {
    long long opaque[16];  // No system's pthread_attr_t is larger.
};

extern "C" {
int pthread_attr_init(ThreadAttributes*), pthread_attr_destroy(ThreadAttributes*);
int pthread_attr_setstacksize(ThreadAttributes*, __SIZE_TYPE__);
int pthread_create(Thread*, const ThreadAttributes*, ThreadBody, void*);
int pthread_detach(Thread), sched_yield(), getpid();
}

inline bool start_thread(ThreadBody body) {
    Thread thread;
    ThreadAttributes attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    const bool has_started = pthread_create(&thread, &attributes, body, nullptr) == 0;
    if (has_started) pthread_detach(thread);
    pthread_attr_destroy(&attributes);
    return has_started;
}
inline int process_id() { return getpid(); }
inline void yield_the_core() { sched_yield(); }

#endif

// Has the system back some whole pages with memory now. It is only a hint, and changes no byte.
#ifdef __linux__
extern "C" int madvise(void*, __SIZE_TYPE__, int);
inline void map_for_writing(void* start, unsigned bytes) {
    constexpr int MADV_POPULATE_WRITE = 23;
    madvise(start, bytes, MADV_POPULATE_WRITE);
}
#else
inline void map_for_writing(void*, unsigned) {}
#endif

// `float_flags` has a bit for each exception that this thread's float arithmetic has raised.
// `start_arithmetic` clears those, and gives the thread a mode that `float_mode` has read.
#if defined(__x86_64__)

constexpr unsigned INVALID_FLAG = 1, OVERFLOW_FLAG = 8, UNDERFLOW_FLAG = 16;
inline unsigned float_flags() { return __builtin_ia32_stmxcsr(); }
using FloatMode = unsigned;
inline FloatMode float_mode() { return float_flags() & ~0x3fu; }
inline void start_arithmetic(FloatMode mode) { __builtin_ia32_ldmxcsr(mode); }

#elif defined(__aarch64__)

constexpr unsigned INVALID_FLAG = 1, OVERFLOW_FLAG = 4, UNDERFLOW_FLAG = 8;
inline unsigned float_flags() {
    unsigned long long status;
    asm volatile("mrs %0, fpsr" : "=r"(status)::"memory");
    return status;
}
using FloatMode = unsigned long long;
inline FloatMode float_mode() {
    FloatMode mode;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
inline void start_arithmetic(FloatMode mode) {
    asm volatile("msr fpcr, %0\n msr fpsr, xzr" ::"r"(mode) : "memory");
}

#else  // Only a system's compiler builds for any other processor, and it has headers.

#include <fenv.h>
constexpr unsigned INVALID_FLAG = FE_INVALID, OVERFLOW_FLAG = FE_OVERFLOW,
                   UNDERFLOW_FLAG = FE_UNDERFLOW;
inline unsigned float_flags() { return fetestexcept(FE_ALL_EXCEPT); }
using FloatMode = fenv_t;
inline FloatMode float_mode() {
    FloatMode mode;
    fegetenv(&mode);
    return mode;
}
inline void start_arithmetic(FloatMode mode) { fesetenv(&mode), feclearexcept(FE_ALL_EXCEPT); }

#endif
