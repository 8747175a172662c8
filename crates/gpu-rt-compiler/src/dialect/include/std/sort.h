// The sort behind every sorting function of `std` and `thrust`.
#pragma once

#include <gpu_rt/std/macros.h>

// Sorts `n` items stably in O(n log^2 n) steps, with neither extra memory nor recursion.
// `less(i, j)` compares the items at two positions, and `swap(i, j)` exchanges them.
//
// It is a merge sort that merges in place. A block that holds two sorted runs is rotated so that
// its smaller items fill its first half. Each half then holds two sorted runs, and is next.
template <class _Less, class _Swap> GPU_RT_CONSTEXPR void gpu_rt_stable_sort(ptrdiff_t n, _Less less, _Swap swap) {
    for (ptrdiff_t sorted = 1; sorted < n; sorted *= 2)
        for (ptrdiff_t half = sorted; half > 0; half /= 2)
            for (ptrdiff_t start = 0; start + half < n; start += 2 * half) {
                ptrdiff_t end = n - start < 2 * half ? n : start + 2 * half, second = start + 1;
                while (second < end && !less(second, second - 1)) second++;
                if (second == end) continue;
                ptrdiff_t left = start, right = second;
                for (ptrdiff_t taken = 0; taken < half; taken++) (right < end && (left == second || less(right, left)) ? right : left)++;
                for (ptrdiff_t i = left, j = second - 1; i < j; i++, j--) swap(i, j);
                for (ptrdiff_t i = second, j = right - 1; i < j; i++, j--) swap(i, j);
                for (ptrdiff_t i = left, j = right - 1; i < j; i++, j--) swap(i, j);
            }
}
