// Tiles larger than a warp, against serial loops. Tiles sync different numbers of times.
// launch: 2 512 0
// right: 0
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include "../check.cuh"
namespace cg = cooperative_groups;

__device__ int input(int thread) { return thread * 7919 % 211 - 100; }

template <unsigned SIZE> __device__ void test(int *out, const cg::thread_block_tile<SIZE> &tile, int *cells) {
    const int rank = threadIdx.x % SIZE, first = threadIdx.x - rank, own = input(threadIdx.x);
    CHECK(tile.thread_rank() == rank && tile.size() == SIZE);
    int before = 0, total = 0, least = own;
    for (int i = 0; i < SIZE; i++) {
        const int other = input(first + i);
        before += i < rank ? other : 0, total += other, least = min(least, other);
    }
    CHECK(cg::reduce(tile, own, cg::plus<int>()) == total);
    CHECK(cg::reduce(tile, double(own), cg::less<double>()) == least);
    CHECK(cg::inclusive_scan(tile, own) == before + own);
    CHECK(cg::exclusive_scan(tile, own) == before);
    CHECK(tile.shfl(own, SIZE - 3) == input(first + SIZE - 3));
    CHECK(tile.any(threadIdx.x == 45) == (first == 0));
    CHECK(tile.all(threadIdx.x != 45) == (first != 0));
    for (int round = 0; round < first / SIZE % 3; round++) {
        cells[threadIdx.x] = own + round;
        tile.sync();
        CHECK(cells[first + SIZE - 1 - rank] == input(first + SIZE - 1 - rank) + round);
        cg::sync(tile);
    }
}

__global__ void k(int *out) {
    __shared__ cg::block_tile_memory<512> memory;
    __shared__ int cells[512];
    const cg::thread_block block = cg::this_thread_block(memory);
    const auto half = cg::tiled_partition<256>(block);
    CHECK(half.meta_group_rank() == threadIdx.x / 256 && half.meta_group_size() == 2);
    test<256>(out, half, cells);
    // Only one half divides further.
    if (half.meta_group_rank() == 1) {
        const auto part = cg::tiled_partition<64>(half);
        CHECK(part.meta_group_rank() == threadIdx.x % 256 / 64 && part.meta_group_size() == 4);
        test<64>(out, part, cells);
        CHECK(cg::tiled_partition<16>(part).meta_group_rank() == threadIdx.x % 64 / 16);
    }
    block.sync();
    test<128>(out, cg::tiled_partition<128>(block), cells);
    block.sync();
    test<512>(out, cg::tiled_partition<512>(block), cells);
}
