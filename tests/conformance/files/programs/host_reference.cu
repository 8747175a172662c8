// A header has the plain C++ reference, which no GPU could compile.
// launch: 1 4 0
// right: 0 2 4 6
#include "host_reference.h"
__global__ void k(int *out) { out[threadIdx.x] = 2 * threadIdx.x; }
void run(int *out) { k<<<1, 4>>>(out); }
