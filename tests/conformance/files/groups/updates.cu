// The collectives that update an atomic, `invoke_one`, split barriers and the groups' copies.
// launch: 3 128 0
// right: 0
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include "../check.cuh"
namespace cg = cooperative_groups;

typedef cuda::atomic_ref<int, cuda::thread_scope_block> reference;
struct totals { int sum, most, stored, plain, claimed, calls; };
__device__ __align__(16) int source[3][128];

// The group has `size` threads, and its own totals.
template <class Group> __device__ void test(int *out, const Group &group, totals &own, int size) {
    const int rank = group.thread_rank();
    if (rank == 0) own = {1000, 5, 0, 0, 7, 0};
    group.sync();
    cg::reduce_update_async(group, reference(own.sum), rank, cg::plus<int>());
    group.sync();
    cg::reduce_update_async(group, reference(own.most), rank, cg::greater<int>());
    group.sync();
    cg::reduce_store_async(group, reference(own.stored), 2, cg::plus<int>());
    group.sync();
    cg::reduce_store_async(group, &own.plain, 3, cg::plus<int>());
    group.sync();
    CHECK(cg::exclusive_scan_update(group, reference(own.claimed), 2) == 7 + 2 * rank);
    CHECK(cg::inclusive_scan_update(group, reference(own.claimed), 1) == 7 + 2 * size + rank + 1);
    cg::invoke_one(group, [&](int step) { own.calls += step; }, 4);
    group.sync();
    CHECK(cg::invoke_one_broadcast(group, [&] { return ++own.calls; }) == 5);
    group.sync();
    CHECK(own.sum == 1000 + size * (size - 1) / 2 && own.most == size - 1 && own.stored == 2 * size && own.plain == 3 * size);
    CHECK(own.claimed == 7 + 3 * size && own.calls == 5);
    // An operation that is not commutative shows the order of its operands.
    CHECK(cg::inclusive_scan(group, rank, [](int a, int) { return a; }) == rank);
}

__global__ void k(int *out) {
    __shared__ totals all[3][8];
    __shared__ __align__(16) int copied[3][128];
    const int t = threadIdx.x;
    const cg::thread_block block = cg::this_thread_block();
    test(out, cg::tiled_partition<16>(block), all[0][t / 16], 16);
    test(out, cg::tiled_partition<64>(block), all[1][t / 64], 64);
    test(out, cg::binary_partition(cg::tiled_partition<32>(block), t % 2 == 1), all[2][t / 32 * 2 + t % 2], 16);

    const cg::grid_group grid = cg::this_grid();
    CHECK(grid.thread_index().x == blockIdx.x * 128 + t && grid.thread_index().y == 0 && grid.dim_threads().x == 384 && grid.dim_threads().z == 1);
    CHECK(cg::grid_group::thread_rank() == blockIdx.x * 128 + t && cg::grid_group::num_threads() == 384);
    static_assert(cg::thread_block::thread_scope == cuda::thread_scope_block && cg::grid_group::thread_scope == cuda::thread_scope_device, "");

    int *from = source[blockIdx.x];
    from[t] = t + 1;
    copied[0][t] = copied[1][t] = copied[2][t] = 0;
    block.barrier_wait(block.barrier_arrive());
    cg::memcpy_async(block, copied[0], from, cuda::aligned_size_t<16>(400));
    cg::memcpy_async(block, copied[1], 50, from, 70);
    cg::memcpy_async(block, (char *)copied[2], (const char *)from, 41);
    cg::wait_prior<1>(block);
    CHECK(copied[0][t] == (t < 100 ? t + 1 : 0) && copied[1][t] == (t < 50 ? t + 1 : 0));
    cg::wait(block);
    CHECK(copied[2][t] == (t < 11 ? t + 1 : 0));
}
