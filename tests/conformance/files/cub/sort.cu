// CUB's radix sort, in a block whose last warp is short.
// launch: 1 45 0
// right: 0
#include <cub/block/block_radix_sort.cuh>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include "items.cuh"

constexpr int THREADS = 45, N = 3, TILE = THREADS * N;

// Sorts `key(0..TILE)`, with each key's first place as its value. The keys must end up in the order
// of `weight`, and equal ones in their first order.
template <class Key, class Make, class Weight, class Run> __device__ void test(int *out, bool is_striped, Make key, Weight weight, Run run) {
    using Sort = cub::BlockRadixSort<Key, THREADS, N, int>;
    __shared__ typename Sort::TempStorage room;
    const int t = threadIdx.x;
    Key keys[N];
    int values[N];
    for (int i = 0; i < N; i++) values[i] = t * N + i, keys[i] = key(values[i]);
    run(Sort(room), keys, values);
    for (int i = 0; i < N; i++) {
        const auto own = weight(key(values[i]));
        int place = 0;
        for (int j = 0; j < TILE; j++) place += weight(key(j)) < own || (weight(key(j)) == own && j < values[i]);
        CHECK(place == (is_striped ? i * THREADS + t : t * N + i) && weight(keys[i]) == own);
    }
}

// Has repeats, infinities and zeros of both signs, which count as equal.
__device__ float real(int i) { return (i % 2 ? -1.f : 1.f) * (i % 31 == 0 ? __int_as_float(0x7f800000) : noise(i) % 20 / 4.f); }

#define CALL(...) [](auto sort, auto &keys, auto &values) { sort.__VA_ARGS__; }

__global__ void k(int *out) {
    test<int>(out, false, [](int i) { return number(i) % 30; }, [](int x) { return x; }, CALL(Sort(keys, values)));
    test<unsigned>(out, true, [](int i) { return noise(i); }, [](unsigned x) { return x >> 3 & 63; }, CALL(SortBlockedToStriped(keys, values, 3, 9)));
    test<long long>(out, false, [](int i) { return number(i) * 99999999977ll; }, [](long long x) { return -x; }, CALL(SortDescending(keys, values)));
    test<float>(out, true, [](int i) { return real(i); }, [](float x) { return -x; }, CALL(SortDescendingBlockedToStriped(keys, values)));
    test<__half>(out, false, [](int i) { return __half(real(i)); }, [](__half x) { return float(x); }, CALL(Sort(keys, values)));
    test<__nv_bfloat16>(out, false, [](int i) { return __nv_bfloat16(real(i)); }, [](__nv_bfloat16 x) { return float(x); }, CALL(Sort(keys, values)));

    // 7 and the tile's size have no common factor, so each key occurs once.
    const int t = threadIdx.x;
    double keys[N];
    for (int i = 0; i < N; i++) keys[i] = (t * N + i) * 7 % TILE - 50;
    cub::BlockRadixSort<double, THREADS, N, cub::NullType, 5, false, cub::BLOCK_SCAN_RAKING, cudaSharedMemBankSizeFourByte, 1, 1>().Sort(keys);
    for (int i = 0; i < N; i++) CHECK(keys[i] == t * N + i - 50);
}
