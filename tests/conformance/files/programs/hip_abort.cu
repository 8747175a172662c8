// A standard header that only the host has. If hipRTC were given it, it would end the process.
// launch: 1 4 0
// right: 0 2 4 6
#include <unordered_set>
__global__ void k(int *out) { out[threadIdx.x] = 2 * threadIdx.x; }
