// A library for LD_PRELOAD that counts the exit handlers registered by the program, and by its
// libraries. It can pause the thread that registers a chosen handler, so that a test can exit at
// exactly that moment.

#include <dlfcn.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <atomic>

std::atomic<int> handlers_of_program, handlers_of_libraries, pause_at;

static void *file_of(void *address) {
    Dl_info info;
    return dladdr(address, &info) ? info.dli_fbase : nullptr;
}

extern "C" int __cxa_atexit(void (*handler)(void *), void *data, void *owner) {
    static const auto next = reinterpret_cast<decltype(&__cxa_atexit)>(dlsym(RTLD_NEXT, "__cxa_atexit"));
    static void *const program = file_of(reinterpret_cast<void *>(getauxval(AT_ENTRY)));
    static std::atomic<void *> program_as_owner;
    if (!program_as_owner && file_of(owner) == program) program_as_owner = owner;
    const int result = next(handler, data, owner);
    if (owner == program_as_owner) ++handlers_of_program;
    else if (++handlers_of_libraries == pause_at) usleep(300000);
    return result;
}
