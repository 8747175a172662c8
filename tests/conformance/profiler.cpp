// A mock profiler that prints each range that it gets through NVTX or ROCTx.

#include <stdio.h>

extern "C" {
int roctxRangePushA(const char *name) { return printf("(%s", name), fflush(stdout); }
int roctxRangePop() { return printf(")"), fflush(stdout); }

static long ignore() { return 0; }

struct Callbacks {
    size_t size;
    int (*functions_of)(int module, void ****table, unsigned *count);
};

// Like a real profiler, this fills in every function of every NVTX module.
int InitializeInjectionNvtx2(const void *(*table_of)(unsigned)) {
    const auto *callbacks = static_cast<const Callbacks *>(table_of(1));
    for (int module = 1; module <= 6; module++) {
        void ***table;
        unsigned count;
        if (!callbacks->functions_of(module, &table, &count)) return 0;
        for (unsigned number = 1; number < count; number++) *table[number] = (void *)ignore;
        if (module == 1) *table[9] = (void *)roctxRangePushA, *table[11] = (void *)roctxRangePop;
    }
    return 1;
}
}
