// CUB's discontinuities, differences, block shuffles, histograms and merge sorts.
// launch: 1 64 0
// right: 0
#include <cub/cub.cuh>
#include "items.cuh"

constexpr int THREADS = 64, N = 3, TILE = THREADS * N;
#define EACH for (int i = 0, at = t * N; i < N; i++, at++)

__device__ int item(int at) { return noise(at) % 3; }
struct EveryFifth { __device__ bool operator()(const int &, const int &, int place) const { return place % 5 == 0; } };
struct Greater { __device__ bool operator()(int a, int b) const { return a > b; } };

// Returns where a stable, descending sort of places [begin, end) puts the item at `at`.
__device__ int sorted_place(int at, int begin, int end) {
    int place = begin;
    for (int j = begin; j < end; j++) place += item(j) > item(at) || (item(j) == item(at) && j < at);
    return place;
}

template <cub::BlockHistogramAlgorithm ALGORITHM, class Counter> __device__ void histogram(int *out, int t) {
    using Histogram = cub::BlockHistogram<unsigned char, THREADS, N, 100, ALGORITHM>;
    __shared__ typename Histogram::TempStorage room;
    __shared__ Counter bins[100];
    unsigned char items[N];
    EACH items[i] = noise(at) % 100;
    Histogram(room).Histogram(items, bins);
    __syncthreads();
    Histogram(room).Composite(items, bins);
    __syncthreads();
    for (int bin = t; bin < 100; bin += THREADS) {
        int count = 0;
        for (int at = 0; at < TILE; at++) count += noise(at) % 100 == bin;
        CHECK(bins[bin] == 2 * count);
    }
}

__global__ void k(int *out) {
    const int t = threadIdx.x;
    int in[N], a[N], b[N], x = -1;
    const auto reset = [&] {
        __syncthreads();
        EACH a[i] = in[i] = item(at), b[i] = at;
    };

    cub::BlockDiscontinuity<int, THREADS> flags;
    reset(), flags.FlagHeadsAndTails(a, b, in, cub::Inequality());
    EACH CHECK(a[i] == (at == 0 || item(at - 1) != item(at)) && b[i] == (at == TILE - 1 || item(at) != item(at + 1)));
    reset(), flags.FlagHeads(a, in, Greater(), item(-1));
    EACH CHECK(a[i] == (item(at - 1) > item(at)));
    reset(), flags.FlagTails(a, in, EveryFifth(), 0);
    EACH CHECK(a[i] == (at % 5 == 4));

    cub::BlockAdjacentDifference<int, THREADS> differences;
    reset(), differences.SubtractLeft(a, a, cub::Difference());
    EACH CHECK(a[i] == item(at) - (at > 0 ? item(at - 1) : 0));
    reset(), differences.SubtractLeftPartialTile(in, a, cub::Difference(), 100, item(-1));
    EACH CHECK(a[i] == item(at) - (at < 100 ? item(at - 1) : 0));
    reset(), differences.SubtractRight(a, a, cub::Difference(), item(TILE));
    EACH CHECK(a[i] == item(at) - item(at + 1));
    reset(), differences.SubtractRightPartialTile(in, a, cub::Difference(), 100);
    EACH CHECK(a[i] == item(at) - (at < 99 ? item(at + 1) : 0));

    cub::BlockShuffle<int, THREADS> shuffle;
    shuffle.Offset(t, x, -5);
    CHECK(x == (t < 5 ? -1 : t - 5));
    reset(), shuffle.Rotate(t, x, 40);
    CHECK(x == (t + 40) % THREADS);
    reset(), shuffle.Up(b, b, x);
    EACH CHECK(b[i] == max(at - 1, 0) && x == TILE - 1);
    reset(), shuffle.Down(b, b, x);
    EACH CHECK(b[i] == min(at + 1, TILE - 1) && x == 0);

    histogram<cub::BLOCK_HISTO_SORT, short>(out, t);
    histogram<cub::BLOCK_HISTO_ATOMIC, int>(out, t);

    using Sort = cub::BlockMergeSort<int, THREADS, N, int>;
    using WarpSort = cub::WarpMergeSort<int, N, 16, int>;
    __shared__ union { Sort::TempStorage block; WarpSort::TempStorage warps[THREADS / 16]; } room;
    reset(), Sort(room.block).StableSort(a, b, Greater(), 100, -1);
    EACH CHECK(at >= 100 || (sorted_place(b[i], 0, 100) == at && a[i] == item(b[i])));
    reset(), WarpSort(room.warps[t / 16]).StableSort(a, b, Greater());
    EACH CHECK(sorted_place(b[i], t / 16 * 16 * N, (t / 16 + 1) * 16 * N) == at && a[i] == item(b[i]));
}
