// Common uses of a warp. WIDTH, Mask and ALL are 32, unsigned and 0xffffffff, or HIP's three for warps of 64.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

namespace cg = cooperative_groups;
typedef unsigned long long u64;

// Warp number w goes through the idiom turns[w] times, so the two halves of a wavefront can part.
#define IDIOM(name) \
    __device__ u64 name##_once(unsigned v, int lane, Mask members, unsigned *counter); \
    __global__ void name(const unsigned *values, const unsigned *turns, unsigned *counters, u64 *out) { \
        const int thread = threadIdx.y * blockDim.x + threadIdx.x, warp = thread / WIDTH; \
        const int missing = max(0, (warp + 1) * WIDTH - int(blockDim.x * blockDim.y)); \
        for (unsigned turn = 0; turn < turns[warp]; turn++) { \
            out[thread] = name##_once(values[thread], thread % WIDTH, ALL >> missing, counters + 16 * warp + turn); \
            __syncwarp(ALL >> missing); \
        } \
    } \
    __device__ u64 name##_once(unsigned v, int lane, Mask members, unsigned *counter)

IDIOM(size) { return warpSize; }
IDIOM(broadcast) { return __shfl_sync(members, v, 0); }
IDIOM(broadcast_wide) { return __shfl_sync(members, u64(v) << 32 | lane, 3); }
IDIOM(source_wraps) { return __shfl_sync(members, v, WIDTH + 2); }
IDIOM(segments) { return __shfl_sync(members, v, 1, 8); }
IDIOM(up) { return __shfl_up_sync(members, v, 3); }
IDIOM(ballot) {
    const Mask odd = __ballot_sync(members, v % 2);
    return odd;
}
IDIOM(any) { return __any_sync(members, v == 7); }
IDIOM(all) { return __all_sync(members, v != 7); }
IDIOM(uniform) { return __uni_sync(members, v == 7); }
IDIOM(match_any) { return __match_any_sync(members, v % 5); }
IDIOM(match_all) {
    int are_same;
    return __match_all_sync(members, unsigned(v == 7), &are_same);
}
IDIOM(sum) { return __reduce_add_sync(members, v); }
IDIOM(largest) { return __reduce_max_sync(members, v); }
IDIOM(sum_of_odd) {
    const Mask odd = __ballot_sync(members, v % 2);
    return v % 2 ? __reduce_add_sync(odd, v) : 0;
}
IDIOM(leader) {
    const Mask odd = __ballot_sync(members, v % 2);
    return v % 2 ? __shfl_sync(odd, v, __ffsll(odd) - 1) : 0;
}
IDIOM(compaction) { return __popcll(__ballot_sync(members, v % 2) & (Mask(1) << lane) - 1); }
IDIOM(aggregated_atomic) {
    if (v % 2 == 0) return 0;
    const Mask active = __activemask();
    const int leader = __ffsll(active) - 1;
    unsigned start;
    if (lane == leader) start = atomicAdd(counter, __popcll(active));
    return __shfl_sync(active, start, leader) + __popcll(active & (Mask(1) << lane) - 1);
}
IDIOM(coalesced_atomic) {
    if (v % 2 == 0) return 0;
    const cg::coalesced_group g = cg::coalesced_threads();
    unsigned start;
    if (g.thread_rank() == 0) start = atomicAdd(counter, g.size());
    return g.shfl(start, 0) + g.thread_rank();
}
IDIOM(small_tiles) {
    const auto tile = cg::tiled_partition<8>(cg::this_thread_block());
    return u64(cg::reduce(tile, v, cg::plus<unsigned>())) << 8 | tile.ballot(v % 2);
}

// These need whole warps.
IDIOM(down) { return __shfl_down_sync(ALL, v, 5); }
IDIOM(butterfly) {
    for (int flip = warpSize / 2; flip > 0; flip /= 2) v += __shfl_xor_sync(ALL, v, flip);
    return v;
}
IDIOM(scan) { return cg::inclusive_scan(cg::tiled_partition<WIDTH>(cg::this_thread_block()), v); }
IDIOM(labelled) {
    const auto same = cg::labeled_partition(cg::tiled_partition<WIDTH>(cg::this_thread_block()), v % 5);
    return same.size() << 8 | same.thread_rank();
}
