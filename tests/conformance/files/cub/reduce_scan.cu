// CUB's block reductions and scans, in a block whose last warp is short.
// launch: 2 75 0
// right: 0
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include "items.cuh"

constexpr int THREADS = 75;

template <cub::BlockReduceAlgorithm ALGORITHM> __device__ void reduce(int *out, int t) {
    using Ints = cub::BlockReduce<int, THREADS, ALGORITHM>;
    using Maps = cub::BlockReduce<Map, THREADS, ALGORITHM>;
    __shared__ union { typename Ints::TempStorage ints; typename Maps::TempStorage maps; } room;
    int items[3] = {number(3 * t), number(3 * t + 1), number(3 * t + 2)};
    int total = Ints(room.ints).Sum(items);
    CHECK(t != 0 || total == sum(0, 3 * THREADS));
    for (int valid = 1; valid <= THREADS; valid += valid % 32 < 2 ? 1 : 10) {
        __syncthreads();
        total = Ints(room.ints).Sum(number(t), valid);
        CHECK(t != 0 || total == sum(0, valid));
        if (ALGORITHM == cub::BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY) continue;
        __syncthreads();
        const Map all = Maps(room.maps).Reduce(map(t), Compose(), valid);
        CHECK(t != 0 || all == composed(0, valid));
    }
}

// Carries a total from one tile to the next.
template <class T, class Op> struct Carry {
    T total;
    __device__ T operator()(T aggregate) {
        const T before = total;
        total = Op()(total, aggregate);
        return before;
    }
};

template <cub::BlockScanAlgorithm ALGORITHM> __device__ void scan(int *out, int t) {
    using Ints = cub::BlockScan<int, THREADS, ALGORITHM>;
    using Maps = cub::BlockScan<Map, THREADS, ALGORITHM>;
    __shared__ union { typename Ints::TempStorage ints; typename Maps::TempStorage maps; } room;
    const auto ints = [&] { return __syncthreads(), Ints(room.ints); };
    const auto maps = [&] { return __syncthreads(), Maps(room.maps); };

    int x, total;
    ints().InclusiveSum(number(t), x);
    CHECK(x == sum(0, t + 1));
    ints().ExclusiveSum(number(t), x, total);
    CHECK(x == sum(0, t) && total == sum(0, THREADS));
    Carry<int, cub::Sum> carry = {7};
    for (int tile = 0; tile < 3; tile++) {
        const int at = 2 * (tile * THREADS + t);
        int items[2] = {number(at), number(at + 1)};
        ints().ExclusiveSum(items, items, carry);
        CHECK(items[0] == 7 + sum(0, at) && items[1] == 7 + sum(0, at + 1));
    }
    CHECK(t != 0 || carry.total == 7 + sum(0, 6 * THREADS));

    Map y, all, in[2] = {map(2 * t), map(2 * t + 1)}, got[2];
    Compose compose;
    maps().InclusiveScan(map(t), y, compose, all);
    CHECK(y == composed(0, t + 1) && all == composed(0, THREADS));
    maps().ExclusiveScan(map(t), y, compose);
    CHECK(t == 0 || y == composed(0, t));
    maps().ExclusiveScan(map(t), y, map(-1), compose);
    CHECK(y == composed(-1, t));
    maps().ExclusiveScan(in, got, map(-1), compose, all);
    CHECK(got[0] == composed(-1, 2 * t) && got[1] == composed(-1, 2 * t + 1) && all == composed(0, 2 * THREADS));
    maps().InclusiveScan(in, got, Compose());
    CHECK(got[0] == composed(0, 2 * t + 1) && got[1] == composed(0, 2 * t + 2));
    Carry<Map, Compose> earlier = {composed(-2, 0)};
    maps().InclusiveScan(in, got, compose, earlier);
    CHECK(got[0] == composed(-2, 2 * t + 1) && got[1] == composed(-2, 2 * t + 2));
}

__global__ void k(int *out) {
    const int t = threadIdx.x;
    reduce<cub::BLOCK_REDUCE_WARP_REDUCTIONS>(out, t);
    reduce<cub::BLOCK_REDUCE_RAKING>(out, t);
    reduce<cub::BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY>(out, t);
    scan<cub::BLOCK_SCAN_RAKING>(out, t);
    scan<cub::BLOCK_SCAN_WARP_SCANS>(out, t);

    // These use private storage. The first class is for a larger block than the launch's.
    const float most = cub::BlockReduce<float, 1024>().Reduce(float(t % 50), cub::Max(), blockDim.x);
    using Pair = cub::KeyValuePair<int, float>;
    const Pair best = cub::BlockReduce<Pair, THREADS>().Reduce(Pair(t, t % 35), cub::ArgMax());
    CHECK(t != 0 || (most == 49 && best.key == 34 && best.value == 34));
    double least;
    cub::BlockScan<double, THREADS, cub::BLOCK_SCAN_RAKING_MEMOIZE>().ExclusiveScan(-t, least, 1000, cub::Min());
    CHECK(least == (t == 0 ? 1000 : 1 - t));
}
