// HIP's own names and idioms, as source for hipcc uses them.
#include <hip/hip_bf16.h>
#include <hip/hip_bfloat16.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp16.h>
#include <hip/hip_fp8.h>
#include <hip/hip_runtime.h>

#include "check.cuh"

extern "C" __global__ void checks(int *failed, float two) {
    float4 v = make_float4(1, two, 3, 4) * two + 1.0f;
    v -= make_float4(1, 1, 1, 1);
    CHECK(v == make_float4(2, 4, 6, 8) && (-v / 2).w == -4 && (make_int2(5, 6) << 1 & 7) != make_int2(0, 0));

    const __hip_bfloat16 a = __float2bfloat16(two);
    const hip_bfloat16 b(two);
    CHECK(float(a * a) == 4 && float(b + b) == 4 && float(__hip_fp8_e4m3(two)) == 2 && __half2float(__shfl(__half(two), 0)) == 2);

    __shared__ float largest;
    __shared__ uint64_t total;
    largest = -3, total = 1;
    atomicMax(&largest, -two), atomicAdd(&total, uint64_t(2)), unsafeAtomicAdd(&largest, 1.0f);
    CHECK(largest == -1 && total == 3);
    CHECK(hipBlockDim_x == 1 && __ballot(1) == 1 && __any(1) && __all(1) && __lane_id() == 0 && __shfl_xor(two, 0) == 2);
    CHECK(cooperative_groups::this_thread_block().size() == 1);
    if (two != 2) abort();
}
