// The table of warp intrinsics. table.cuh explains the macros.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include "table.cuh"

namespace cg = cooperative_groups;

#define lane (threadIdx.x % 32)
// The same in every lane of a block.
#define common unsigned(inputs[3 * blockIdx.x])
// Every third lane, of a warp of any size.
#define thirds (0x9249249249249249ull)
#define AMONG_THIRDS(...) EXACT(threadIdx.x % warpSize % 3 == 0 ? u64(__VA_ARGS__) : 0)

#define SHUFFLES(value, width) \
    EXACT(__shfl_sync(~0u, value, int(y), width)) EXACT(__shfl_up_sync(~0u, value, common % 32, width)) \
    EXACT(__shfl_down_sync(~0u, value, common % 32, width)) EXACT(__shfl_xor_sync(~0u, value, common % 32, width))
#define REDUCE(name, value) EXACT(__reduce_##name##_sync(~0u, value)) AMONG_THIRDS(__reduce_##name##_sync(MASK(thirds), value))
#define MASK(bits) decltype(__activemask())(bits)

#define GROUP(each, group) \
    each(group.thread_rank()) each(group.size()) each(group.meta_group_rank()) each(group.meta_group_size()) \
    each(group.shfl(x, common % 2)) each(group.shfl_up(x, 1)) each(group.shfl_down(x, 1)) \
    each(group.any(x % 9 == 0)) each(group.all(x % 9 != 0)) each(group.ballot(x & 1)) each(group.match_any(x % 3)) \
    each(cg::reduce(group, x, cg::plus<unsigned>())) each(cg::reduce(group, x, cg::less<unsigned>())) \
    each(cg::reduce(group, x, cg::greater<unsigned>())) each(cg::reduce(group, x, cg::bit_xor<unsigned>())) \
    each(cg::inclusive_scan(group, x)) each(cg::exclusive_scan(group, x))
#define block cg::this_thread_block()
#define tile(size) cg::tiled_partition<size>(block)

TABLE(of_lanes, unsigned)
    SHUFFLES(x, 32) SHUFFLES(x, 8) SHUFFLES(x, 1) SHUFFLES(inputs[index], 16) SHUFFLES(float(x), warpSize) SHUFFLES(double(x), 4)
    EXACT(__ballot_sync(~0u, x & 1)) EXACT(__any_sync(~0u, x % 40 == 0) != 0) EXACT(__all_sync(~0u, x % 40 != 0) != 0)
    EXACT(__uni_sync(~0u, x % 40 == 0) != 0) EXACT(__match_any_sync(~0u, x % 5)) EXACT(__match_any_sync(~0u, u64(x % 3) << 40))
    EXACT(__match_all_sync(~0u, x % 40 == 0 ? 1 : 2, (int *)cell)) EXACT(__match_all_sync(~0u, x % 40 == 0 ? 1 : 2, (int *)cell), *cell != 0)
    AMONG_THIRDS(__shfl_sync(MASK(thirds), x, y % 11 * 3)) AMONG_THIRDS(__ballot_sync(MASK(thirds), x & 1))
    AMONG_THIRDS(__match_any_sync(MASK(thirds), x % 3)) AMONG_THIRDS(__all_sync(MASK(thirds), x % 9 != 0) != 0) AMONG_THIRDS(__activemask())
    // A lane that takes no part gives 0.
    EXACT(lane < 20 ? __shfl_down_sync(__activemask(), x, 4) : 0)
    REDUCE(add, x) REDUCE(min, x) REDUCE(max, x) REDUCE(and, x | y | z) REDUCE(or, x & y & z) REDUCE(xor, x)
    REDUCE(add, int(x)) REDUCE(min, int(x)) REDUCE(max, int(x))
    EXACT(__syncthreads_count(x & 1)) EXACT(__syncthreads_or(x % 300 == 7) != 0) EXACT(__syncthreads_and(x % 300 != 7) != 0)
    EXACT(u64(block.thread_rank())) EXACT(u64(block.size())) EXACT(block.group_index().x) EXACT(u64(cg::this_grid().thread_rank()))
    GROUP(EXACT, tile(32)) GROUP(EXACT, tile(4)) GROUP(AMONG_THIRDS, cg::coalesced_threads())
    EXACT(tile(16).shfl_xor(x, 5)) EXACT(cg::tiled_partition<2>(tile(8)).meta_group_rank()) EXACT(tile(8).shfl(make_float4(x, y, z, n), 3).w)
    EXACT(u64(cg::tiled_partition(block, 8).thread_rank())) EXACT(u64(cg::tiled_partition(block, 8).size()))
    EXACT(u64(cg::binary_partition(tile(32), x & 1).thread_rank())) EXACT(u64(cg::labeled_partition(tile(32), x % 5).size()))
    EXACT(cg::reduce(cg::labeled_partition(tile(32), x % 5), y, cg::plus<unsigned>()))
END
