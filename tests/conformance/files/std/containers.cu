// Pairs, tuples, arrays, optionals, spans and function objects, in `std` and `cuda::std`.
// launch: 1 1 0
// right: 0
#include <array>
#include <cuda/functional>
#include <cuda/std/array>
#include <cuda/std/functional>
#include <cuda/std/optional>
#include <cuda/std/span>
#include <cuda/std/tuple>
#include <cuda/std/utility>
#include <functional>
#include <optional>
#include <tuple>
#include "../check.cuh"

struct Point { int x, y; __device__ int sum(int z) const { return x + y + z; } };
struct Counted {
    int *alive;
    __device__ Counted(int *alive) : alive(alive) { ++*alive; }
    __device__ Counted(const Counted &other) : Counted(other.alive) {}
    Counted &operator=(const Counted &) = default;
    __device__ ~Counted() { --*alive; }
};

#define TEST(name, S) \
    __device__ void name(int *out, int one) { \
        S::tuple<int, float, char> t{one, 2.5f, 'c'}, zero; \
        auto [i, f, c] = t; \
        const auto &[x, y] = Point{3, 4}; \
        CHECK(i == 1 && f == 2.5f && c == 'c' && x + y == 7 && S::get<float>(zero) == 0 && zero < t && t != zero && t >= S::make_tuple(1, 2, 'z')); \
        int a = 0, b = 0; \
        S::tie(a, S::ignore, b) = t; \
        CHECK(a == 1 && b == 'c'); \
        S::tie(a, b) = S::make_pair(5, 6); \
        S::get<0>(S::make_tuple(S::ref(a))) += one; \
        S::tie(i) = S::tie(b); \
        CHECK(a == 6 && i == 6 && S::apply([](int p, float q, char) { return p + q; }, t) == 3.5f && S::apply(S::plus<>(), S::pair(1, 2)) == 3); \
        auto all = S::tuple_cat(t, S::make_pair(7, 8), S::tuple(9.0)); \
        CHECK(S::tuple_size_v<decltype(all)> == 6 && S::get<4>(all) == 8 && S::get<5>(S::move(all)) == 9); \
        S::tuple<long, double, int> wide = t; \
        S::swap(t, zero); \
        CHECK(S::get<1>(wide) == 2.5 && S::get<0>(t) == 0 && S::get<0>(S::forward_as_tuple(one + 1, a)) == 2); \
        S::pair<long, float> p = S::make_pair(one, 2); \
        auto &[first, second] = p; \
        CHECK(S::exchange(first, 4) == 1 && S::get<0>(p) == 4 && second == 2 && (p > S::pair<long, float>(4, 1))); \
        S::array items{one, 2, 3}; \
        const auto [u, v, w] = items; \
        CHECK(u + v + w == 6 && items.at(one) == 2 && *items.rbegin() == 3 && items.rend() - items.rbegin() == 3 && (items < S::array{1, 3, 0})); \
        S::optional<int> none, some = one; \
        CHECK(!none && none == S::nullopt && some.value() == 1 && none.value_or(7) == 7 && none < some && some == 1 && 0 < some && none != 0); \
        none = 5, some = {}; \
        CHECK(*none == 5 && !some.has_value() && S::make_optional(Point{1, 2})->y == 2 && S::optional<long>(none) == 5); \
        int alive = 0; \
        { \
            S::optional<Counted> held(S::in_place, &alive), copy = held, empty; \
            held = empty, empty.emplace(&alive); \
            CHECK(alive == 2); \
        } \
        Point point{one, 2}; \
        CHECK(alive == 0 && S::invoke(&Point::sum, &point, 3) == 6 && S::invoke(&Point::y, S::ref(point)) == 2 && S::not_fn(S::less<int>())(2, one)); \
        CHECK(S::multiplies<char>()(3, 4) == 12 && S::negate<>()(one) == -1 && S::bit_xor<>()(one, 3) == 2 && S::greater<>()(1.5, one)); \
    }
TEST(test_std, std)
TEST(test_cuda_std, cuda::std)

// Hosts rely on these layouts.
static_assert(sizeof(cuda::std::span<int>) == 16 && sizeof(cuda::std::span<int, 4>) == 8 && sizeof(cuda::std::optional<int>) == 8);
static_assert(sizeof(cuda::std::tuple<char, short, int>) == 8 && std::is_trivially_copy_constructible_v<cuda::std::tuple<int, float>>);
constexpr cuda::std::tuple<int, int> constant{1, 2};
constexpr int largest = cuda::std::max(cuda::std::get<0>(constant), cuda::std::get<1>(constant));
static_assert(largest == 2 && cuda::std::cmp_less(-1, 1u) && !cuda::std::in_range<unsigned char>(256));

__global__ void k(int *out) {
    int one = blockDim.x;
    test_std(out, one), test_cuda_std(out, one);
    cuda::std::tuple<int, int> t{1, 2};
    CHECK((char *)&cuda::std::get<1>(t) - (char *)&t == 4);
    int items[5] = {one, 2, 3, 4, 5};
    cuda::std::span fixed(items);
    cuda::std::span<const int> any = fixed, pair(items + 1, items + 3), empty;
    cuda::std::array<int, 2> two{8, 9};
    CHECK(fixed.extent == 5 && fixed.subspan<1>().extent == 4 && fixed.last<2>()[0] == 4 && any.subspan(1, 3).back() == 4 && pair.size() == 2);
    CHECK(empty.empty() && cuda::std::as_bytes(any).size() == 20 && cuda::std::span<int>(two)[1] == 9 && cuda::std::span(items, 0).empty());
    CHECK(cuda::maximum<>()(one, 2.5) == 2.5 && cuda::minimum<int>()(one, 2) == 1 && cuda::std::identity()(one) == 1);
    CHECK(cuda::proclaim_return_type<int>([](int x) { return x + 1; })(one) == 2);
}
