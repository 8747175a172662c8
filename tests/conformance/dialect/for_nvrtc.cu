// What NVRTC lets a file do: take the names of the C library and of CUDA's headers for its own.
#include "check.cuh"

typedef unsigned long long uint64_t;
typedef long long int64_t;
typedef unsigned long long ulong;
typedef unsigned short half;
struct __half { half bits; };
constexpr float M_PI = 3, INFINITY = 4;
namespace std { template <class T> struct is_integral { enum { value = 7 }; }; }

template <class T> __device__ T min(T a, T b) { return a.bits < b.bits ? a : b; }

template <class T> __device__ T __ldg(const T *address) { return *address; }
template <int N> struct alignas(N > 2 ? 16 : 8) Pack { float parts[N]; };
static_assert(alignof(Pack<4>) == 16, "");

extern "C" __global__ void gamma(float *) {}
extern "C" __global__ void div(float *) {}
extern "C" __global__ void select(float *) {}

extern "C" __global__ void checks(int *failed, float two) {
    CHECK(sizeof(uint64_t) + sizeof(half) == 10 && M_PI + INFINITY == std::is_integral<int>::value);
    CHECK(min(__half{3}, __half{2}).bits == two && sqrtf(two * two) == 2 && min(two, 1.0f) == 1);
}
