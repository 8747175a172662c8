// What hipRTC gives a file with no includes.
#include "check.cuh"

extern "C" __global__ void checks(int *failed, float two) {
    const uint32_t lanes = __popcll(__ballot(1));
    CHECK(lanes == 1 && (make_float2(1, two) * two).y == 4 && __half2float(__hadd(__float2half(two), __float2half(1))) == 3);
}
