// Counts the items in bins of equal width. The host defines Input, ITEMS and FRACTION_BITS.
#include "block.cuh"

// The most bins that a block counts in shared memory.
constexpr unsigned SHARED_BINS = 4096;

struct Bins {
    double low, high, width, per_unit;
    u64 count;
    // How far rounding may move an item, in units of 2^-FRACTION_BITS of a bin.
    u64 margin;

    // NumPy's `linspace` gives these edges. The kernel is compiled without fused multiply-add.
    INLINE double edge(long long bin) const { return double(bin) * width + low; }

    // Calls `visit` with the item's bin, if it has one.
    template <class Visit> INLINE void find(Input item, Visit visit) const {
        // Adding this leaves the item's place in the low bits, as a fixed-point number.
        constexpr double SHIFT = 1ull << (52 - FRACTION_BITS);
        constexpr u64 ONE = 1 << FRACTION_BITS;
        const double x = convert<double>(item);
        const u64 place = u64(__double_as_longlong((x - low) * per_unit + SHIFT)) - u64(__double_as_longlong(SHIFT));
        u64 bin = place / ONE;
        if (__builtin_expect(bin >= count || (place + margin) % ONE <= 2 * margin, false)) {
            if (!(x >= low && x <= high)) return;
            bin = bin < count ? bin : count - 1;
            if (x < edge(bin)) bin--;
            else if (bin < count - 1 && x >= edge(bin + 1)) bin++;
        }
        visit(bin);
    }
};

KERNEL histogram(const Input *__restrict__ input, u64 length, Bins bins, u64 *counts) {
    // It is quicker to count each value of a byte, and then to find the bins of those values.
    constexpr bool BY_VALUE = sizeof(Input) == 1;
    const u64 counters = BY_VALUE ? 256 : bins.count;
    if (counters > SHARED_BINS) {
        for_each_index<ITEMS>(length, [&](u64 index) { bins.find(input[index], [&](u64 bin) { atomicAdd(&counts[bin], 1ull); }); });
        return;
    }
    __shared__ unsigned own[SHARED_BINS];
    for (unsigned i = thread_index(); i < counters; i += THREADS) own[i] = 0;
    sync_block();
    for_each_index<ITEMS>(length, [&](u64 index) {
        if constexpr (BY_VALUE) increment(&own[((const unsigned char *)input)[index]]);
        else bins.find(input[index], [&](u64 bin) { increment(&own[bin]); });
    });
    sync_block();
    for (unsigned i = thread_index(); i < counters; i += THREADS) {
        const auto add = [&](u64 bin) { atomicAdd(&counts[bin], u64(own[i])); };
        if (own[i] == 0) continue;
        if constexpr (BY_VALUE) bins.find(Input(i), add);
        else add(i);
    }
}
