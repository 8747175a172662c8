// One of the less common standard traits.
// launch: 1 4 0
// right: 0 2 4 6
#include <type_traits>
static_assert(std::is_trivially_default_constructible<int>::value, "");
__global__ void k(int *out) { out[threadIdx.x] = 2 * threadIdx.x; }
