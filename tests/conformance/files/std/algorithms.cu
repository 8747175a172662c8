// <algorithm>, <numeric> and <iterator>, and the integer functions of `cuda` and `cuda::std`.
// launch: 1 40 0
// right: 0
#include <algorithm>
#include <cuda/bit>
#include <cuda/cmath>
#include <cuda/std/algorithm>
#include <cuda/std/bit>
#include <cuda/std/numeric>
#include <functional>
#include <iterator>
#include <numeric>
#include "../check.cuh"

namespace cs = cuda::std;
static_assert(std::max({1, 5, 3}) == 5 && std::min(1, 2, std::greater<>()) == 2 && std::minmax({4, 2, 9}).second == 9 && cs::clamp(7, 1, 5) == 5);
static_assert(std::gcd(-12, 18u) == 6 && std::lcm(4, -6) == 12 && cs::gcd(0, 0) == 0 && cs::midpoint(7, 2) == 5 && cs::midpoint(1.f, 2.f) == 1.5f);
static_assert(cs::popcount(0xf0u) == 4 && cs::bit_ceil(5u) == 8 && cs::countl_zero((unsigned char)1) == 7 && cs::byteswap(0x01020304) == 0x04030201);
static_assert(cuda::ceil_div(7, 2) == 4 && cuda::ceil_div(~0u, 2) == 1u << 31 && cuda::round_up(9, 4ul) == 12 && cuda::round_down(9, 4) == 8);
static_assert(cuda::ilog2(9) == 3 && cuda::ilog10(1000) == 3 && cuda::bit_reverse(1u) == 1u << 31 && cuda::bitmask<unsigned>(4, 4) == 0xf0);

__global__ void k(int *out) {
    int n = threadIdx.x, a[40], b[40];
    auto odd = [](int x) { return x % 2 != 0; };
    std::generate_n(a, n, [state = n]() mutable { return (state = (state * 37 + 11) % 101) % 16; });
    int sum = 0, odds = 0, below = 0, fives = 0;
    for (int i = 0; i < n; i++) sum += a[i], odds += a[i] % 2, below += a[i] < 5, fives += a[i] == 5;
    CHECK(std::accumulate(a, a + n, 0) == sum && cs::reduce(a, a + n) == sum && std::count_if(a, a + n, odd) == odds && std::count(a, a + n, 5) == fives);
    CHECK(std::copy_if(a, a + n, b, odd) == b + odds && std::all_of(b, b + odds, odd) && std::any_of(a, a + n, odd) == (odds > 0));
    std::copy(a, a + n, b);
    CHECK(std::equal(a, a + n, b, b + n) && std::partition(b, b + n, odd) == b + odds && std::none_of(b + odds, b + n, odd));
    CHECK(std::remove_if(b, b + n, odd) == b + n - odds);
    std::sort(a, a + n);
    for (int i = 1; i < n; i++) CHECK(a[i - 1] <= a[i]);
    CHECK(std::is_sorted(a, a + n) && std::reduce(a, a + n) == sum && cs::lower_bound(a, a + n, 5) == a + below);
    CHECK(std::equal_range(a, a + n, 5).second == a + below + fives && std::binary_search(a, a + n, 5) == (fives > 0));
    int *end = std::unique(a, a + n);
    CHECK(std::adjacent_find(a, end) == end);

    std::iota(a, a + n, 1);
    std::inclusive_scan(a, a + n, b), std::exclusive_scan(a, a + n, a, 10);
    for (int i = 0; i < n; i++) CHECK(b[i] == (i + 1) * (i + 2) / 2 && a[i] == 10 + i * (i + 1) / 2);
    std::adjacent_difference(b, b + n, b);
    CHECK(std::inner_product(b, b + n, b, 0) == n * (n + 1) * (2 * n + 1) / 6 && std::rotate(b, b + n / 3, b + n) == b + n - n / 3);
    for (int i = 0; i < n; i++) CHECK(b[i] == (i + n / 3) % n + 1);
    int ties[] = {2, 1, 2, 1}, sorted[] = {1, 3}, merged[4];
    CHECK(std::max_element(ties, ties + 4) == ties && std::minmax_element(ties, ties + 4).second == ties + 2 && std::size(ties) == 4);
    CHECK(*std::prev(std::end(ties)) == 1 && std::distance(std::rbegin(ties), std::rend(ties)) == 4 && std::find(ties, ties + 4, 1) == ties + 1);
    CHECK(std::merge(sorted, sorted + 2, ties + 1, ties + 3, merged) == merged + 4 && merged[1] == 1 && merged[2] == 2 && merged[3] == 3);

    unsigned long long bit = 1ull << n;
    CHECK(cs::countr_zero(bit) == n && cs::countl_zero(bit) == 63 - n && cs::bit_width(bit) == n + 1 && cs::popcount(bit - 1) == n && cs::has_single_bit(bit));
    CHECK(cs::rotr(bit, n + 1) == 1ull << 63 && cs::rotl((unsigned char)0x81, 8 * n + 1) == 3 && cs::bit_floor(3 * bit) == 2 * bit);
    CHECK(cs::countr_zero((unsigned short)(n / 64)) == 16 && cs::bit_cast<unsigned>(1.f + n / 64) == 0x3f800000 && cuda::bit_reverse(bit) == 1ull << (63 - n));
    CHECK(cuda::bitfield_extract(5 * bit, n, 2) == 1 && cuda::bitfield_insert(~0ull, 2ull, n, 2) == ~bit && cuda::ceil_div(n, 8) == (n + 7) / 8);
}
