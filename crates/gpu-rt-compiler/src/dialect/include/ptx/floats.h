// PTX's floating-point arithmetic and conversions.

template <class _M> constexpr cudaRoundMode gpu_rt_ptx_mode = _M::has("rz") || _M::has("rzi") ? cudaRoundZero
                                                            : _M::has("rm") || _M::has("rmi") ? cudaRoundMinInf
                                                            : _M::has("rp") || _M::has("rpi") ? cudaRoundPosInf : cudaRoundNearest;

template <class _T> constexpr gpu_rt_u64 gpu_rt_ptx_sign_bit = 1ull << (8 * sizeof(_T) - 1);
// The bits of the smallest normal number.
template <class _T> constexpr gpu_rt_u64 gpu_rt_ptx_least_normal = 1ull << (_T::fraction + _T::padding);
template <> inline constexpr gpu_rt_u64 gpu_rt_ptx_least_normal<float> = 1ull << 23;
template <> inline constexpr gpu_rt_u64 gpu_rt_ptx_least_normal<double> = 1ull << 52;

// Applies `.ftz`, which turns a subnormal number into zero. In a conversion it only affects f32.
template <class _M, class _T> __device__ inline _T gpu_rt_ptx_flush(_T x) {
    if constexpr (!_M::has("ftz") || (_M::is("cvt") && sizeof(_T) != 4)) return x;
    const gpu_rt_u64 bits = gpu_rt_ptx_bits(x), sign = bits & gpu_rt_ptx_sign_bit<_T>;
    return bits - sign < gpu_rt_ptx_least_normal<_T> ? gpu_rt_ptx_as<_T>(sign) : x;
}

template <class _T> __device__ inline float gpu_rt_ptx_widen(_T x) {
#ifdef GPU_RT_HIP
    if constexpr (gpu_rt_same<_T, gpu_rt_ptx_f16>::value) return gpu_rt_bits<_Float16>(x);
#endif
    if constexpr (_T::exponent == 8) {
        return gpu_rt_bits<float>(unsigned(x.bits) << 16);
    } else {
        const unsigned sign = gpu_rt_ptx_sign_bit<_T>, magnitude = x.bits & (sign - 1), infinity = sign - gpu_rt_ptx_least_normal<_T>;
        // E4M3 has no infinity, and only one NaN.
        if (magnitude < (_T::exponent == 4 ? sign - 1 : infinity)) return gpu_rt_widen_finite<_T::exponent, _T::fraction>(x.bits);
        return gpu_rt_bits<float>((x.bits & sign ? 1u << 31 : 0) | (magnitude == infinity ? 0x7f800000u : 0x7fffffffu));
    }
}

// Returns an operand as a number that C++ can compute with.
template <class _M, class _T> __device__ inline auto gpu_rt_ptx_value(_T x) {
    if constexpr (__is_class(_T)) return gpu_rt_ptx_widen(gpu_rt_ptx_flush<_M>(x));
    else if constexpr (gpu_rt_ptx_is_float<_T>) return gpu_rt_ptx_flush<_M>(x);
    else return x;
}

template <class _M, class _T, class _Real> __device__ inline _T gpu_rt_ptx_narrow(_Real x) {
    constexpr bool is_plain = gpu_rt_ptx_mode<_M> == cudaRoundNearest && sizeof(_Real) == 4 && !_M::has("satfinite");
#ifdef GPU_RT_HIP
    if constexpr (is_plain && gpu_rt_same<_T, gpu_rt_ptx_f16>::value) return gpu_rt_bits<_T>(_Float16(x));
#endif
    const unsigned sign = 1u << (_T::exponent + _T::fraction), largest = _T::exponent == 4 ? sign - 2 : sign - (1u << _T::fraction) - 1;
    unsigned bits = sign - 1;
    if (x == x) {
        if constexpr (_M::has("rna")) bits = (gpu_rt_bits<unsigned>(fabsf(x)) + 0x1000) >> 13;
        else if constexpr (is_plain && _T::fraction == 7) bits = gpu_rt_bits<unsigned>(fabsf(x)), bits = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
        else bits = gpu_rt_round_magnitude<_T::exponent, _T::fraction>(x, gpu_rt_ptx_mode<_M>, largest);
        if (_M::has("satfinite")) bits = umin(bits, largest);
        if (signbit(x)) bits |= sign;
    }
    return gpu_rt_ptx_as<_T>(bits << _T::padding);
}

// Turns a float or a double into an instruction's result.
template <class _M, class _T, class _Real> __device__ inline _T gpu_rt_ptx_round(_Real x) {
    if constexpr (_M::has("sat")) x = x > 1 ? 1 : x > 0 ? x : 0;
    if constexpr (_M::has("relu")) x = x <= 0 ? 0 : x;
    if constexpr (__is_class(_T)) return gpu_rt_ptx_flush<_M>(gpu_rt_ptx_narrow<_M, _T>(x));
    else if constexpr (sizeof(_T) < sizeof(_Real)) return gpu_rt_ptx_flush<_M>(gpu_rt_to_float(x, gpu_rt_ptx_mode<_M>));
    else return gpu_rt_ptx_flush<_M>(_T(x));
}

// Returns `a * b + c`, precisely enough that rounding it to the 16-bit format `_T` is the only
// rounding that shows.
template <class _T> __device__ inline auto gpu_rt_ptx_small_fma(float a, float b, float c) {
#ifdef GPU_RT_HIP
    if constexpr (_T::exponent == 5) return float(__builtin_fmaf16(_Float16(a), _Float16(b), _Float16(c)));
    else
#endif
    {
        const double product = double(a) * b, error = gpu_rt_sum_error(product, c);
        long long sum = gpu_rt_bits<long long>(product + c);
        // If the sum was inexact, make its last bit odd, so that it is not then rounded as a tie.
        if ((error > 0 || error < 0) && sum % 2 == 0) sum += (error > 0) == (sum >= 0) ? 1 : -1;
        return gpu_rt_bits<double>(sum);
    }
}

template <class _M, class _Real> __device__ inline _Real gpu_rt_ptx_real_extreme(_Real a, _Real b) {
    const bool is_negative = bool(signbit(a)) != bool(signbit(b));
    if (_M::has("abs")) a = fabs(a), b = fabs(b);
    const bool is_less = a < b || (a == b && signbit(a));
    const _Real x = a != a || b != b ? (_M::has("NaN") ? a + b : a != a ? b : a) : is_less == _M::is("min") ? a : b;
    return _M::has("xorsign") && is_negative ? -x : x;
}

// Computes an instruction's result for operands of type `_T`, before its last rounding.
template <class _M, class _T, class _Real> __device__ inline auto gpu_rt_ptx_compute(_Real a, [[maybe_unused]] _Real b, [[maybe_unused]] _Real c) {
#ifdef GPU_RT_HIP
#pragma clang fp contract(off)
#endif
    constexpr cudaRoundMode mode = gpu_rt_ptx_mode<_M>;
    constexpr bool is_fma = _M::is("fma") || _M::is("mad");
    if constexpr (mode != cudaRoundNearest) {
        if constexpr (_M::is("add") || _M::is("sub")) return gpu_rt_fma(a, 1, _M::is("add") ? b : -b, mode);
        else if constexpr (_M::is("mul")) return gpu_rt_multiply(a, b, mode);
        else if constexpr (is_fma) return gpu_rt_fma(a, b, c, mode);
        else if constexpr (_M::is("sqrt")) return gpu_rt_sqrt(a, mode);
        else return _M::is("div") ? gpu_rt_divide(a, b, mode) : gpu_rt_divide(1, a, mode);
    }
    else if constexpr (_M::is("add")) return a + b;
    else if constexpr (_M::is("sub")) return a - b;
    else if constexpr (_M::is("mul")) return a * b;
    else if constexpr (is_fma && __is_class(_T)) return gpu_rt_ptx_small_fma<_T>(a, b, c);
    else if constexpr (is_fma) return fma(a, b, c);
    // The approximation multiplies by a reciprocal, which is zero if it would be subnormal.
    else if constexpr (_M::is("div")) return _M::has("approx") && fabs(b) > 0x1p126f ? a * copysign(_Real(0), b) : a / b;
    else if constexpr (_M::is("rcp")) return 1 / a;
    else if constexpr (_M::is("sqrt")) return sqrt(a);
    else if constexpr (_M::is("rsqrt")) return rsqrt(a);
    else if constexpr (_M::is("sin")) return __sinf(a);
    else if constexpr (_M::is("cos")) return __cosf(a);
    else if constexpr (_M::is("lg2")) return log2f(a);
    else if constexpr (_M::is("ex2")) return exp2f(a);
    else if constexpr (_M::is("tanh")) return tanhf(a);
    else if constexpr (_M::is("abs")) return fabs(a);
    else if constexpr (_M::is("neg")) return -a;
    else return gpu_rt_ptx_real_extreme<_M>(a, b);
}

template <class _M, class _T, class _Real> __device__ inline _T gpu_rt_ptx_result(_Real a, _Real b = 0, _Real c = 0) {
    const _T result = gpu_rt_ptx_round<_M, _T>(gpu_rt_ptx_compute<_M, _T>(a, b, c));
    // `.ftz` also flushes a result that is normal only because subnormal numbers round more
    // coarsely. Twice the result shows whether that happened.
    if constexpr (_M::has("ftz") && (_M::is("mul") || _M::is("fma") || _M::is("mad") || _M::is("div"))) {
        const gpu_rt_u64 sign = gpu_rt_ptx_bits(result) & gpu_rt_ptx_sign_bit<_T>, least = gpu_rt_ptx_least_normal<_T>;
        if (gpu_rt_ptx_bits(result) != sign + least) return result;
        const _T twice = gpu_rt_ptx_round<_M, _T>(gpu_rt_ptx_compute<_M, _T>(2 * a, b, 2 * c));
        if (gpu_rt_ptx_bits(twice) < sign + 2 * least) return gpu_rt_ptx_as<_T>(sign);
    }
    return result;
}

template <class _M, class _T, class... _Rest> __device__ inline _T gpu_rt_ptx_real(_T a, _Rest... rest) {
    if constexpr (gpu_rt_ptx_is_pair<_T>) return {gpu_rt_ptx_real<_M>(a.low, rest.low...), gpu_rt_ptx_real<_M>(a.high, rest.high...)};
    else return gpu_rt_ptx_result<_M, _T>(gpu_rt_ptx_value<_M>(a), gpu_rt_ptx_value<_M>(rest)...);
}

template <class _M, class _T, class _From> __device__ inline _T gpu_rt_ptx_to_integer(_From x) {
    return gpu_rt_to_integer<_T>(gpu_rt_ptx_value<_M>(x), gpu_rt_ptx_mode<_M>);
}

template <class _M, class _T, class _From> __device__ inline _T gpu_rt_ptx_convert(_From from) {
    // NVIDIA's GPUs ignore `.ftz` in a conversion to f16.
    const auto x = gpu_rt_same<_T, gpu_rt_ptx_f16>::value ? gpu_rt_ptx_value<gpu_rt_ptx_plain>(from) : gpu_rt_ptx_value<_M>(from);
    constexpr cudaRoundMode mode = gpu_rt_ptx_mode<_M>;
    if constexpr (_M::has("rni")) return gpu_rt_ptx_round<_M, _T>(rint(x));
    else if constexpr (_M::has("rzi")) return gpu_rt_ptx_round<_M, _T>(trunc(x));
    else if constexpr (_M::has("rmi")) return gpu_rt_ptx_round<_M, _T>(floor(x));
    else if constexpr (_M::has("rpi")) return gpu_rt_ptx_round<_M, _T>(ceil(x));
    else if constexpr (gpu_rt_ptx_is_float<_From>) return gpu_rt_ptx_round<_M, _T>(x);
    else if constexpr (gpu_rt_ptx_is_native_float<_T> && mode == cudaRoundNearest) return gpu_rt_ptx_round<_M, _T>(_T(x));
    else if constexpr (sizeof(_T) < 8) return gpu_rt_ptx_round<_M, _T>(gpu_rt_to_odd(x));
    else return gpu_rt_ptx_round<_M, _T>(gpu_rt_direct(double(x), gpu_rt_sum_error(double(x - x % 4096), double(x % 4096)), mode));
}

template <class _M, class _Pair, class _From> __device__ inline _Pair gpu_rt_ptx_convert_two(_From high, _From low) {
    return {gpu_rt_ptx_convert<_M, decltype(_Pair::low)>(low), gpu_rt_ptx_convert<_M, decltype(_Pair::low)>(high)};
}
