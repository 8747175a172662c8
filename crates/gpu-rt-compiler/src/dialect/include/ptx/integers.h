// PTX's integer, bit and video instructions.

template <class _T, class _From> __device__ inline _T gpu_rt_ptx_clamp(_From x) {
    const gpu_rt_u64 most = gpu_rt_ptx_unsigned<_T>(-1) >> gpu_rt_ptx_is_signed<_T>;
    if (x > 0) return _T(gpu_rt_u64(x) > most ? most : x);
    const long long least = gpu_rt_ptx_is_signed<_T> ? (long long)~most : 0;
    return _T((long long)x < least ? least : (long long)x);
}

// As in the hardware, a subtraction adds the complement, so the flag means that it did not borrow.
template <class _M, class _T> __device__ inline _T gpu_rt_ptx_add_with_carry(_T a, _T b) {
    typedef gpu_rt_ptx_unsigned<_T> _U;
    constexpr bool subtracts = _M::is("sub") || _M::is("subc");
    bool carry = subtracts;
    if constexpr (_M::is("addc") || _M::is("subc") || _M::is("madc")) carry = gpu_rt_ptx_carry();
    const _U partial = _U(a) + (subtracts ? ~_U(b) : _U(b)), sum = partial + carry;
    if constexpr (_M::has("cc")) gpu_rt_ptx_set_carry((partial < _U(a)) | (sum < partial));
    return _T(sum);
}

template <class _M, class _T> __device__ inline _T gpu_rt_ptx_multiply(_T a, _T b) {
    if constexpr (_M::has("lo")) return _T(gpu_rt_u64(a) * b);
    else if constexpr (sizeof(_T) < 8) return _T(gpu_rt_u64(a) * b >> 8 * sizeof(_T));
    else return gpu_rt_ptx_is_signed<_T> ? _T(__mul64hi(a, b)) : _T(__umul64hi(a, b));
}

template <class _M, class _T> __device__ inline unsigned gpu_rt_ptx_multiply24(_T a, _T b) {
    const auto low_24 = [](_T x) -> long long { return _T(unsigned(x) << 8) >> 8; };
    return unsigned(low_24(a) * low_24(b) >> (_M::has("hi") ? 16 : 0));
}

// Division by zero gives all ones, as on NVIDIA's GPUs.
template <class _M, class _T> __device__ inline _T gpu_rt_ptx_divide(_T a, _T b) {
    if (b == 0) return _T(-1);
    if (gpu_rt_ptx_is_signed<_T> && b == _T(-1)) return _M::is("rem") ? 0 : _T(0 - gpu_rt_u64(a));
    return _M::is("rem") ? a % b : a / b;
}

template <class _M, class _T> __device__ inline _T gpu_rt_ptx_extreme(_T a, _T b) { return (_M::is("min") ? a < b : a > b) ? a : b; }
template <class _T> __device__ inline gpu_rt_u64 gpu_rt_ptx_distance(_T a, _T b) { return gpu_rt_u64(a > b ? a : b) - gpu_rt_u64(a < b ? a : b); }

// Returns part `index` of a word whose parts have `_Width` bits and the signedness of `_T`.
template <int _Width, class _T> __device__ inline int gpu_rt_ptx_part(_T word, int index) {
    return _T(unsigned(word) << (32 - _Width * (index + 1))) >> (32 - _Width);
}

template <class _M, class _A, class _B> __device__ inline unsigned gpu_rt_ptx_dot(_A a, _B b, unsigned sum) {
    if constexpr (_M::is("dp4a") && gpu_rt_same<_A, _B>::value) return __dp4a(a, b, _A(sum));
    constexpr int width = _M::is("dp4a") ? 8 : 16;
    for (int i = 0; i < 32 / width; i++) sum += gpu_rt_ptx_part<width>(a, i) * gpu_rt_ptx_part<8>(b, i + (_M::has("hi") ? 2 : 0));
    return sum;
}

GPU_RT_FN unsigned gpu_rt_ptx_logic(unsigned a, unsigned b, unsigned c, unsigned table) {
    const auto choose = [](unsigned test, unsigned yes, unsigned no) { return (test & yes) | (~test & no); };
    const auto by_c = [=](int row) { return choose(c, 0 - (table >> (row + 1) & 1), 0 - (table >> row & 1)); };
    return choose(a, choose(b, by_c(6), by_c(4)), choose(b, by_c(2), by_c(0)));
}

template <class _T> __device__ inline _T gpu_rt_ptx_shift_left(_T x, unsigned by) { return by < 8 * sizeof(_T) ? _T(x << by) : 0; }
template <class _T> __device__ inline _T gpu_rt_ptx_shift_right(_T x, unsigned by) {
    return by < 8 * sizeof(_T) ? _T(x >> by) : gpu_rt_ptx_is_signed<_T> ? _T(x >> (8 * sizeof(_T) - 1)) : 0;
}
template <class _T> __device__ inline _T gpu_rt_ptx_low_bits(unsigned count) { return ~gpu_rt_ptx_shift_left(~_T(0), count); }
template <class _M> __device__ inline unsigned gpu_rt_ptx_count(unsigned count) { return _M::has("wrap") ? count & 31 : umin(count, 32); }

template <class _M, class _T> __device__ inline unsigned gpu_rt_ptx_find_bit(_T x) {
    const int place = 63 - __clzll(x > 0 || x == 0 ? x : ~x);
    return _M::has("shiftamt") && place >= 0 ? 8 * sizeof(_T) - 1 - place : place;
}

template <class _T> __device__ inline _T gpu_rt_ptx_extract(_T x, unsigned start, unsigned length) {
    // A mask is used because clang 19 turns a pair of shifts into AMD's `v_bfe`, which is wrong for
    // a field of 32 bits.
    typedef gpu_rt_ptx_unsigned<_T> _Bits;
    const _Bits mask = gpu_rt_ptx_low_bits<_Bits>(length & 255), sign = _T(-1) < 0 ? mask ^ mask >> 1 : 0;
    return _T(((_Bits(gpu_rt_ptx_shift_right(x, start & 255)) & mask) ^ sign) - sign);
}

template <class _T> __device__ inline _T gpu_rt_ptx_insert(_T field, _T x, unsigned start, unsigned length) {
    const _T mask = gpu_rt_ptx_shift_left(gpu_rt_ptx_low_bits<_T>(length & 255), start & 255);
    return (x & ~mask) | (gpu_rt_ptx_shift_left(field, start & 255) & mask);
}

template <class _M> __device__ inline unsigned gpu_rt_ptx_permute(unsigned a, unsigned b, unsigned selector) {
    const unsigned choice = selector & 3;
    unsigned result = 0;
    for (unsigned i = 0; i < 4; i++) {
        const unsigned source = _M::has("f4e") ? choice + i : _M::has("b4e") ? (choice - i) & 7 : _M::has("rc8") ? choice
                              : _M::has("ecl") ? umax(choice, i) : _M::has("ecr") ? umin(choice, i)
                              : _M::has("rc16") ? (choice & 1) * 2 + (i & 1) : selector >> 4 * i;
        const unsigned byte = gpu_rt_join(a, b) >> 8 * (source & 7) & 255;
        // The fourth bit of a selector fills the byte with its sign.
        result |= (source & 8 ? (byte >> 7) * 255 : byte) << 8 * i;
    }
    return result;
}

template <class _Part> __device__ inline unsigned gpu_rt_ptx_pack(int high, int low, unsigned rest) {
    const auto bits = [](int x) -> gpu_rt_u64 { return gpu_rt_ptx_unsigned<_Part>(gpu_rt_ptx_clamp<_Part>(x)); };
    return unsigned((gpu_rt_u64(rest) << 8 * sizeof(_Part) | bits(high)) << 8 * sizeof(_Part) | bits(low));
}

// The first operation of a video instruction, on whole words or on parts.
template <class _M> __device__ inline long long gpu_rt_ptx_video_operation(long long a, long long b) {
    if constexpr (_M::is("vadd") || _M::is("vadd2") || _M::is("vadd4")) return a + b;
    else if constexpr (_M::is("vsub") || _M::is("vsub2") || _M::is("vsub4")) return a - b;
    else if constexpr (_M::is("vmin") || _M::is("vmin2") || _M::is("vmin4")) return a < b ? a : b;
    else if constexpr (_M::is("vmax") || _M::is("vmax2") || _M::is("vmax4")) return a > b ? a : b;
    else if constexpr (_M::is("vavrg2") || _M::is("vavrg4")) return (a + b + (a + b >= 0)) >> 1;
    else if constexpr (_M::is("vshl")) return gpu_rt_u64(a) << gpu_rt_ptx_count<_M>(unsigned(b));
    else if constexpr (_M::is("vshr")) return a >> gpu_rt_ptx_count<_M>(unsigned(b));
    else return gpu_rt_ptx_distance(a, b);
}

template <class _M, class _T> __device__ inline _T gpu_rt_ptx_video(long long a, long long b, _T c) {
    long long x = gpu_rt_ptx_video_operation<_M>(a, b);
    if (_M::has("sat")) x = gpu_rt_ptx_clamp<_T>(x);
    return _T(_M::has("min") ? (x < c ? x : c) : _M::has("max") ? (x > c ? x : c) : gpu_rt_u64(x) + c);
}

template <class _M, class _T, int _Width, class _A, class _B> __device__ inline unsigned gpu_rt_ptx_video_parts(_A a, _B b, unsigned c) {
    const int ones = (1 << _Width) - 1, least = gpu_rt_ptx_is_signed<_T> ? -(1 << (_Width - 1)) : 0;
    unsigned result = _M::has("add") ? c : 0;
    for (int i = 0; i < 32 / _Width; i++) {
        int x = int(gpu_rt_ptx_video_operation<_M>(gpu_rt_ptx_part<_Width>(a, i), gpu_rt_ptx_part<_Width>(b, i)));
        if (_M::has("sat")) x = min(max(x, least), least + ones);
        result += _M::has("add") ? x : unsigned(x & ones) << _Width * i;
    }
    return result;
}
