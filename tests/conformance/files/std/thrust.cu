// Thrust in a kernel: sequential algorithms, iterators, tuples and random numbers.
// launch: 1 70 0
// right: 0
#include <thrust/binary_search.h>
#include <thrust/copy.h>
#include <thrust/count.h>
#include <thrust/equal.h>
#include <thrust/execution_policy.h>
#include <thrust/extrema.h>
#include <thrust/fill.h>
#include <thrust/functional.h>
#include <thrust/gather.h>
#include <thrust/inner_product.h>
#include <thrust/iterator/constant_iterator.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/iterator/permutation_iterator.h>
#include <thrust/iterator/reverse_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/partition.h>
#include <thrust/random.h>
#include <thrust/reduce.h>
#include <thrust/reverse.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/swap.h>
#include <thrust/transform.h>
#include <thrust/transform_reduce.h>
#include <thrust/unique.h>
#include "../check.cuh"

struct Product { __device__ int operator()(const thrust::tuple<int, int> &t) const { return thrust::get<0>(t) * thrust::get<1>(t); } };

__global__ void k(int *out) {
    int n = threadIdx.x, given[70], keys[70], order[70], sums[70];
    thrust::default_random_engine engine(n);
    thrust::uniform_int_distribution<int> digit(0, 9);
    int sum = 0, below = 0;
    for (int i = 0; i < n; i++) given[i] = digit(engine), sum += given[i], below += given[i] < 4;

    thrust::copy(thrust::seq, given, given + n, keys);
    thrust::sequence(thrust::device, order, order + n);
    thrust::sort_by_key(thrust::seq, keys, keys + n, order);
    for (int i = 1; i < n; i++) CHECK(keys[i - 1] < keys[i] || (keys[i - 1] == keys[i] && order[i - 1] < order[i]));
    CHECK(thrust::equal(thrust::seq, keys, keys + n, thrust::make_permutation_iterator(given + 0, order + 0)));
    CHECK(thrust::reduce(thrust::device, keys, keys + n) == sum && thrust::lower_bound(thrust::seq, keys, keys + n, 4) == keys + below);
    CHECK(thrust::equal_range(thrust::seq, keys, keys + n, 4).first == keys + below);
    int runs = thrust::reduce_by_key(thrust::seq, keys, keys + n, thrust::make_constant_iterator(1), thrust::make_discard_iterator(), sums).second - sums;
    CHECK(thrust::reduce(thrust::seq, sums, sums + runs) == n && (n == 0 || sums[0] == thrust::count(thrust::seq, given, given + n, keys[0])));
    auto zipped = thrust::make_zip_iterator(thrust::make_tuple(keys + 0, order + 0));
    thrust::sort(thrust::seq, zipped, zipped + n, thrust::greater<thrust::tuple<int, int>>());
    for (int i = 0; i < n; i++) CHECK(keys[i] == given[order[i]] && (i == 0 || keys[i - 1] >= keys[i]));
    CHECK(thrust::transform_reduce(thrust::seq, zipped, thrust::make_zip_iterator(keys + n, order + n), Product(), 0, thrust::plus<int>()) ==
          thrust::inner_product(thrust::seq, given, given + n, thrust::make_counting_iterator(0), 0));
    CHECK(thrust::is_sorted(thrust::seq, thrust::make_reverse_iterator(keys + n), thrust::make_reverse_iterator(keys + 0)));
    CHECK(thrust::unique(thrust::seq, keys, keys + n) == keys + runs);

    auto squares = thrust::make_transform_iterator(thrust::counting_iterator<unsigned>(0), [n](unsigned x) { return int(x * x) + n; });
    CHECK(thrust::upper_bound(thrust::seq, squares, squares + 100, 50 + n) - squares == 8 && squares[3] == 9 + n);
    thrust::fill(thrust::seq, keys, keys + n, 2);
    thrust::inclusive_scan(thrust::seq, keys, keys + n, keys);
    thrust::exclusive_scan(thrust::seq, keys, keys + n, sums, 5);
    thrust::transform(thrust::seq, keys, keys + n, sums, sums, thrust::minus<int>());
    for (int i = 0; i < n; i++) CHECK(sums[i] == 2 * (i + 1) - 5 - i * (i + 1));

    int ties[] = {2, 1, 2, 3, 3, 1};
    float parts[] = {2.5f, -0.5f};
    CHECK(thrust::minmax_element(thrust::seq, ties, ties + 6).second == ties + 3 && thrust::reduce(thrust::seq, parts, parts + 2, 0) == 2);
    CHECK(thrust::partition(thrust::seq, ties, ties + 6, [](int x) { return x != 2; }) == ties + 4 && ties[0] == 1 && ties[1] == 3 && ties[3] == 1);
    thrust::reverse(thrust::seq, ties, ties + 6);
    thrust::swap(ties[0], ties[2]);
    thrust::pair<int, float> p = thrust::make_pair(ties[0], 2.f);
    CHECK(thrust::get<0>(p) == 1 && thrust::max(n, 3) == (n > 3 ? n : 3) && thrust::minimum<int>()(n, 100) == n);

    // The C++ standard gives the 10,000th number of this engine.
    thrust::minstd_rand known;
    known.discard(9999);
    CHECK(known() == 399268537);
    CHECK(fabsf(thrust::uniform_real_distribution<float>(1, 3)(known) - 2.4653f) < 1e-3f);
#ifdef __CUDACC__
    known.seed(), known.discard(9999);
    CHECK(fabsf(thrust::normal_distribution<float>(1, 2)(known) - (1 - 2 * 0.89302f)) < 1e-3f);
#endif
}
