// hipCUB, whose warps have the hardware's size.
// launch: 1 128 0
// right: 0
#include <hipcub/hipcub.hpp>
#include "items.cuh"

namespace cub = hipcub;

__device__ int source[256];

__global__ void k(int *out) {
    constexpr int SIZE = HIPCUB_DEVICE_WARP_THREADS;
    const int t = threadIdx.x, first = t - t % SIZE;
    CHECK(SIZE == warpSize && cub::LaneId() == t - first);
    __shared__ hipcub::WarpReduce<int>::TempStorage sums[128 / SIZE];
    __shared__ hipcub::WarpScan<Map>::TempStorage scans[128 / SIZE];
    int x = hipcub::WarpReduce<int>(sums[t / SIZE]).HeadSegmentedSum(number(t), t % SIZE == 3);
    CHECK(t != first + 3 || x == sum(t, first + SIZE));
    Map y;
    hipcub::WarpScan<Map>(scans[t / SIZE]).InclusiveScan(map(t), y, Compose());
    CHECK(y == composed(first, t + 1));

    x = cub::BlockReduce<int, 128>().Reduce(number(t), cub::Sum());
    CHECK(t != 0 || x == sum(0, 128));
    cub::BlockScan<Map, 128>().InclusiveScan(map(t), y, Compose());
    CHECK(y == composed(0, t + 1));

    int items[2] = {2 * t, 2 * t + 1};
    cub::BlockRadixSort<int, 128, 2>().SortDescending(items);
    cub::BlockStore<int, 128, 2, cub::BLOCK_STORE_WARP_TRANSPOSE>().Store(source, items);
    __syncthreads();
    cub::LoadDirectWarpStriped(t, source, items);
    CHECK(items[0] == 255 - first - t && items[1] == items[0] - SIZE);
}
