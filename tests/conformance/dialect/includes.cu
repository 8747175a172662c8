// Every usual header at once, and something of each. Each kernel here writes the lines of its failed checks.
#include <assert.h>
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>
#include <cuComplex.h>
#include <device_launch_parameters.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <math_constants.h>
#include <mma.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cuda/std/cmath>
#include <cuda/std/cstdint>
#include <cuda/std/limits>
#include <cuda/std/type_traits>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include "check.cuh"

using namespace nvcuda;

template <class T> using limits = std::numeric_limits<T>;
static_assert(limits<float>::max() == FLT_MAX && limits<float>::min() == FLT_MIN && limits<float>::epsilon() == FLT_EPSILON, "");
static_assert(limits<double>::lowest() == -DBL_MAX && limits<double>::min() == DBL_MIN && limits<double>::epsilon() == DBL_EPSILON, "");
static_assert(limits<float>::digits == FLT_MANT_DIG && limits<float>::max_exponent == FLT_MAX_EXP && limits<double>::min_exponent == DBL_MIN_EXP, "");
static_assert(limits<float>::digits10 == FLT_DIG && limits<double>::max_digits10 == 17 && limits<float>::infinity() > FLT_MAX, "");
static_assert(limits<int>::min() == INT_MIN && limits<int64_t>::max() == INT64_MAX && limits<uint8_t>::max() == UINT8_MAX, "");
static_assert(limits<unsigned long>::max() == ULONG_MAX && limits<short>::lowest() == SHRT_MIN && limits<bool>::max(), "");
static_assert(cuda::std::numeric_limits<cuda::std::uint32_t>::max() == UINT32_MAX && cuda::std::is_same<float, float>::value, "");

enum class Small : uint8_t {};
struct Base {};
struct Derived : Base { int a, b; };
static_assert(std::is_integral_v<const uint8_t> && !std::is_integral_v<float> && std::is_floating_point_v<double> && !std::is_arithmetic_v<half>, "");
static_assert(std::is_signed_v<float> && std::is_unsigned_v<size_t> && std::is_pointer_v<int *const> && std::is_enum_v<Small>, "");
static_assert(std::is_base_of_v<Base, Derived> && std::is_convertible_v<Derived *, Base *> && !std::is_convertible_v<Base *, Derived *>, "");
static_assert(std::is_same_v<std::decay_t<const int (&)[3]>, const int *> && std::is_same_v<std::common_type_t<int, float, char>, float>, "");
static_assert(std::is_same_v<std::make_unsigned_t<int64_t>, uint64_t> && std::is_same_v<std::underlying_type_t<Small>, unsigned char>, "");
static_assert(std::is_same_v<std::conditional_t<std::disjunction_v<std::false_type, std::true_type>, int, void>, int>, "");
static_assert(std::is_trivially_copyable_v<half> && sizeof(half2) == 4 && alignof(nv_bfloat162) == 4 && sizeof(__nv_fp8x4_e4m3) == 4, "");
static_assert(sizeof(float3) == 12 && alignof(float2) == 8 && alignof(float4) == 16 && alignof(char4) == 4 && alignof(short3) == 2, "");
static_assert(offsetof(Derived, b) == 4 && CUDA_VERSION >= 12000, "");

template <size_t... I> __device__ int sum_of(std::index_sequence<I...>) { return (0 + ... + int(I)); }

extern "C" __global__ void checks(int *failed, float two) {
    CHECK(std::sqrt(two * 8) == 4 && sqrt(16) == 4 && std::abs(-two) == 2 && cuda::std::fabs(-two) == 2 && fabs(pow(two, 3.0) - 8) < 1e-9);
    CHECK(sizeof(std::exp(two)) == 4 && sizeof(exp(two)) == 4 && sizeof(floor(3)) == 8 && fmax(two, 3.0) == 3);
    CHECK(std::isnan(NAN * two) && isinf(INFINITY * two) && CUDART_INF_F == HUGE_VALF && float(M_PI) == CUDART_PI_F);
    CHECK(std::min(two, 1.0f) == 1 && std::clamp(7, 1, 5) == 5 && sum_of(std::make_index_sequence<5>()) == 10);
    std::array<float, 3> values = {{1, two, 3}};
    std::swap(values[0], values.back());
    CHECK(values.front() == 3 && std::make_pair(1, two).second == 2 && std::move(values)[2] == 1);
    CHECK(cuCimagf(cuCmulf(make_cuComplex(1, two), make_cuComplex(3, 4))) == 10);
    CHECK(fabsf(cuCrealf(cuCdivf(make_cuComplex(-5, 10), make_cuComplex(1, two))) - 3) < 1e-5f);
    CHECK(float(cuda::std::numeric_limits<half>::max()) == 65504 && float(cuda::std::numeric_limits<nv_bfloat16>::epsilon()) == 1 / 128.f);
    CHECK(max(two, half(3.0f)) == 3 && min(two, nv_bfloat16(1.0f)) == 1);
    int word;
    memcpy(&word, &two, sizeof word);
    CHECK(word == 0x40000000);
    assert(two == 2);
}
