// PTX's comparisons.

// Compares two operands, then combines the result, or its opposite, with the predicate `c`.
template <class _M, class _T> __device__ inline bool gpu_rt_ptx_compare(_T left, _T right, bool c, bool is_opposite = false) {
    const auto a = gpu_rt_ptx_value<_M>(left), b = gpu_rt_ptx_value<_M>(right);
    const bool is_unordered = a != a || b != b;
    const bool is_true = _M::has("eq") ? a == b : _M::has("ne") ? a < b || a > b
                       : _M::has("lt") || _M::has("lo") ? a < b : _M::has("le") || _M::has("ls") ? a <= b
                       : _M::has("gt") || _M::has("hi") ? a > b : _M::has("ge") || _M::has("hs") ? a >= b
                       : _M::has("equ") ? a == b || is_unordered : _M::has("neu") ? a != b
                       : _M::has("ltu") ? !(a >= b) : _M::has("leu") ? !(a > b) : _M::has("gtu") ? !(a <= b) : _M::has("geu") ? !(a < b)
                       : _M::has("nan") == is_unordered;
    const bool x = is_true != is_opposite;
    return _M::has("and") ? x && c : _M::has("or") ? x || c : x != c;
}

template <class _M, class _T> __device__ inline gpu_rt_ptx_list<bool, 2> gpu_rt_ptx_set_predicates(_T a, _T b, bool c) {
    if constexpr (gpu_rt_ptx_is_pair<_T>) return {{gpu_rt_ptx_compare<_M>(a.low, b.low, c), gpu_rt_ptx_compare<_M>(a.high, b.high, c)}};
    else return {{gpu_rt_ptx_compare<_M>(a, b, c), gpu_rt_ptx_compare<_M>(a, b, c, true)}};
}

// True is 1 in a float, and all ones in an integer.
template <class _M, class _Result, class _T> __device__ inline _Result gpu_rt_ptx_set(_T a, _T b, bool c) {
    if constexpr (gpu_rt_ptx_is_pair<_Result>) {
        return {gpu_rt_ptx_set<_M, decltype(_Result::low)>(a.low, b.low, c), gpu_rt_ptx_set<_M, decltype(_Result::low)>(a.high, b.high, c)};
    } else if constexpr (gpu_rt_ptx_is_pair<_T>) {
        return gpu_rt_bits<_Result>(gpu_rt_ptx_set<_M, gpu_rt_ptx_pair<short>>(a, b, c));
    } else if constexpr (gpu_rt_ptx_is_float<_Result>) {
        return gpu_rt_ptx_round<_M, _Result>(float(gpu_rt_ptx_compare<_M>(a, b, c)));
    } else {
        return _Result(-int(gpu_rt_ptx_compare<_M>(a, b, c)));
    }
}

// As on NVIDIA's GPUs, zero counts as normal.
template <class _M, class _Real> __device__ inline bool gpu_rt_ptx_test(_Real x) {
    const bool is_subnormal = x != 0 && gpu_rt_ptx_bits(fabs(x)) < gpu_rt_ptx_least_normal<_Real>;
    return _M::has("finite") ? bool(isfinite(x)) : _M::has("infinite") ? bool(isinf(x)) : _M::has("number") ? x == x
         : _M::has("notanumber") ? x != x : _M::has("subnormal") ? is_subnormal : isfinite(x) && !is_subnormal;
}
