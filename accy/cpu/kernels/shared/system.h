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
unsigned WaitForSingleObject(Thread, unsigned);
int CloseHandle(Thread), SwitchToThread();
int _fltused;  // Code that uses floats refers to this, which a C runtime would define.
}

inline bool start_thread(Thread* thread, ThreadBody body, void* given) {
    constexpr unsigned ONLY_RESERVE_THE_STACK = 0x10000;
    *thread = CreateThread(nullptr, THREAD_STACK_BYTES, body, given, ONLY_RESERVE_THE_STACK, nullptr);
    return *thread != nullptr;
}
inline void join_thread(Thread thread) { WaitForSingleObject(thread, ~0u), CloseHandle(thread); }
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
int pthread_join(Thread, void**), sched_yield();
}

inline bool start_thread(Thread* thread, ThreadBody body, void* given) {
    ThreadAttributes attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    const bool has_started = pthread_create(thread, &attributes, body, given) == 0;
    pthread_attr_destroy(&attributes);
    return has_started;
}
inline void join_thread(Thread thread) { pthread_join(thread, nullptr); }
inline void yield_the_core() { sched_yield(); }

#endif

// The exceptions that this thread's float arithmetic has raised, and the bit of each.
#if defined(__x86_64__)

constexpr unsigned INVALID_FLAG = 1, OVERFLOW_FLAG = 8, UNDERFLOW_FLAG = 16;
inline unsigned float_flags() { return __builtin_ia32_stmxcsr(); }
inline void clear_float_flags() { __builtin_ia32_ldmxcsr(float_flags() & ~0x3fu); }

#elif defined(__aarch64__)

constexpr unsigned INVALID_FLAG = 1, OVERFLOW_FLAG = 4, UNDERFLOW_FLAG = 8;
inline unsigned float_flags() {
    unsigned long long status;
    asm volatile("mrs %0, fpsr" : "=r"(status)::"memory");
    return status;
}
inline void clear_float_flags() { asm volatile("msr fpsr, xzr" ::: "memory"); }

#else  // Only a system's compiler builds for any other processor, and it has headers.

#include <fenv.h>
constexpr unsigned INVALID_FLAG = FE_INVALID, OVERFLOW_FLAG = FE_OVERFLOW,
                   UNDERFLOW_FLAG = FE_UNDERFLOW;
inline unsigned float_flags() { return fetestexcept(FE_ALL_EXCEPT); }
inline void clear_float_flags() { feclearexcept(FE_ALL_EXCEPT); }

#endif
