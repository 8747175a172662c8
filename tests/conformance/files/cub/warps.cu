// CUB's reductions, scans and shuffles in logical warps, and its functions for a single thread.
// launch: 1 64 0
// right: 0
#include <cub/cub.cuh>
#include "items.cuh"

static_assert(CUB_VERSION >= 200000 && cub::Log2<5>::VALUE == 3 && cub::Log2<8>::VALUE == 3 && cub::PowerOfTwo<8>::VALUE, "");

__device__ bool is_flagged(int i) { return noise(i) % 5 == 0; }

template <int SIZE> __device__ void warp(int *out, int t) {
    __shared__ typename cub::WarpReduce<Map, SIZE>::TempStorage reduce_room[64 / SIZE];
    __shared__ typename cub::WarpScan<Map, SIZE>::TempStorage scan_room[64 / SIZE];
    __shared__ typename cub::WarpReduce<int, SIZE>::TempStorage sum_room[64 / SIZE];
    __shared__ typename cub::WarpScan<int, SIZE>::TempStorage sums_room[64 / SIZE];
    // A warp holds only one logical warp whose size is not a power of two.
    const int lane = t % 32 % SIZE, first = t - lane, end = first + SIZE, index = first / SIZE;
    if (32 % SIZE != 0 && t % 32 >= SIZE) return;
    const unsigned mask = cub::WarpMask<SIZE>(t % 32 / SIZE);
    const auto reduce = [&] { return __syncwarp(mask), cub::WarpReduce<Map, SIZE>(reduce_room[index]); };
    const auto scan = [&] { return __syncwarp(mask), cub::WarpScan<Map, SIZE>(scan_room[index]); };

    Map a = reduce().Reduce(map(t), Compose()), b, all;
    CHECK(lane != 0 || a == composed(first, end));
    a = reduce().Reduce(map(t), Compose(), SIZE / 2 + 1);
    CHECK(lane != 0 || a == composed(first, first + SIZE / 2 + 1));
    int next = t + 1;
    while (next < end && !is_flagged(next)) next++;
    a = reduce().HeadSegmentedReduce(map(t), is_flagged(t), Compose());
    b = reduce().TailSegmentedReduce(map(t), is_flagged(t + 1), Compose());
    CHECK((lane != 0 && !is_flagged(t)) || (a == composed(t, next) && b == a));
    int x = cub::WarpReduce<int, SIZE>(sum_room[index]).Sum(number(t)), total;
    CHECK(lane != 0 || x == sum(first, end));

    scan().InclusiveScan(map(t), a, Compose(), all);
    CHECK(a == composed(first, t + 1) && all == composed(first, end));
    scan().ExclusiveScan(map(t), a, map(first - 1), Compose(), all);
    CHECK(a == composed(first - 1, t) && all == composed(first, end));
    scan().Scan(map(t), a, b, map(first - 1), Compose());
    CHECK(a == composed(first - 1, t + 1) && b == composed(first - 1, t));
    CHECK(scan().Broadcast(map(t), SIZE - 1) == map(end - 1));
    cub::WarpScan<int, SIZE>(sums_room[index]).ExclusiveSum(number(t), x, total);
    CHECK(x == sum(first, t) && total == sum(first, end));
}

struct Twice { __device__ int operator()(int x) const { return 2 * x; } };

__global__ void k(int *out) {
    const int t = threadIdx.x;
    warp<32>(out, t);
    warp<8>(out, t);
    warp<7>(out, t);
    __syncthreads();

    CHECK(cub::LaneId() == t % 32 && cub::LaneMaskLt() == (1u << t % 32) - 1);
    CHECK(cub::ShuffleUp<16>(map(t), 2, 0, ~0u) == map(t % 16 < 2 ? t : t - 2));
    CHECK(cub::ShuffleDown<16>(map(t), 2, 12, ~0u) == map(t % 16 > 10 ? t : t + 2));
    CHECK(cub::ShuffleIndex<8>(double(t), 3, ~0u) == t / 8 * 8 + 3);

    __device__ static Map maps[64];
    cub::ThreadStore<cub::STORE_CG>(maps + t, map(t));
    __syncthreads();
    CHECK(cub::ThreadLoad<cub::LOAD_CG>(maps + 63 - t) == map(63 - t) && cub::ThreadLoad<cub::LOAD_DEFAULT>(maps + t) == map(t));
    CHECK(cub::CacheModifiedInputIterator<cub::LOAD_CS, Map>(maps)[t] == map(t));
    const auto indexed = cub::ArgIndexInputIterator<Map *, int>(maps) + t;
    CHECK((*indexed).key == t && (*indexed).value == map(t));
    const cub::TransformInputIterator<int, Twice, cub::CountingInputIterator<int>> evens(5, Twice());
    CHECK(evens[t] == 10 + 2 * t && (evens + t) - evens == t && cub::LowerBound(evens, 20, 16) == 3 && cub::UpperBound(evens, 20, 16) == 4);
    const unsigned char bytes[3] = {200, 100, 50};
    CHECK(cub::ThreadReduce(bytes, cub::Sum()) == 350 && cub::Equality()(1, 1.0));
}
