// Counts the items in bins of equal width. The host defines Input and ITEMS.
#include "block.cuh"

// The most bins that a block counts in shared memory.
constexpr unsigned SHARED_BINS = 4096;

struct Bins {
    double low, high, width, per_unit;
    u64 count;

    // NumPy's `linspace` gives these edges. The kernel is compiled without fused multiply-add.
    INLINE double edge(long long bin) const { return double(bin) * width + low; }

    // Calls `visit` with the item's bin, if it has one.
    template <class Visit> INLINE void find(Input item, Visit visit) const {
        const double x = convert<double>(item);
        if (!(x >= low && x <= high)) return;
        const long long last = count - 1, estimate = (long long)((x - low) * per_unit);
        long long bin = estimate < last ? estimate : last;
        // Rounding may have put an item next to an edge on its wrong side.
        if (x < edge(bin)) bin--;
        else if (bin < last && x >= edge(bin + 1)) bin++;
        visit(bin);
    }
};

KERNEL histogram(const Input *__restrict__ input, u64 length, Bins bins, u64 *counts) {
    if (bins.count > SHARED_BINS) {
        for_each_index<ITEMS>(length, [&](u64 index) { bins.find(input[index], [&](long long bin) { atomicAdd(&counts[bin], 1ull); }); });
        return;
    }
    __shared__ unsigned own[SHARED_BINS];
    for (unsigned bin = thread_index(); bin < bins.count; bin += THREADS) own[bin] = 0;
    sync_block();
    for_each_index<ITEMS>(length, [&](u64 index) { bins.find(input[index], [&](long long bin) { increment(&own[bin]); }); });
    sync_block();
    for (unsigned bin = thread_index(); bin < bins.count; bin += THREADS)
        if (own[bin] != 0) atomicAdd(&counts[bin], u64(own[bin]));
}
