// Integer intrinsics: bits, wide products, and words of two or four packed numbers.

GPU_RT_FN int __popc(unsigned x) { return __builtin_popcount(x); }
GPU_RT_FN int __popcll(gpu_rt_u64 x) { return __builtin_popcountll(x); }
GPU_RT_FN int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
GPU_RT_FN int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
GPU_RT_FN int __ffs(int x) { return __builtin_ffs(x); }
GPU_RT_FN int __ffsll(long long x) { return __builtin_ffsll(x); }

GPU_RT_FN gpu_rt_u64 __brevll(gpu_rt_u64 x) {
    x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
    x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
    return __builtin_bswap64((x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f));
}
GPU_RT_FN unsigned __brev(unsigned x) { return unsigned(__brevll(x) >> 32); }

GPU_RT_FN gpu_rt_u64 gpu_rt_join(unsigned low, unsigned high) { return gpu_rt_u64(high) << 32 | low; }

GPU_RT_FN unsigned __byte_perm(unsigned x, unsigned y, unsigned selector) {
    unsigned result = 0;
    for (int i = 0; i < 4; i++) result |= unsigned(gpu_rt_join(x, y) >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
    return result;
}

GPU_RT_FN unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned by) { return unsigned(gpu_rt_join(low, high) << umin(by, 32) >> 32); }
GPU_RT_FN unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned by) { return unsigned(gpu_rt_join(low, high) >> umin(by, 32)); }
GPU_RT_FN unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) { return __funnelshift_lc(low, high, by & 31); }
GPU_RT_FN unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) { return __funnelshift_rc(low, high, by & 31); }

// Returns the position of the `offset`-th set bit, counting from bit `base`. A negative `offset`
// counts downwards.
GPU_RT_FN unsigned __fns(unsigned mask, unsigned base, int offset) {
    if (offset == 0) return base < 32 && mask >> base & 1 ? base : ~0u;
    const int step = offset > 0 ? 1 : -1;
    for (unsigned place = base; place < 32; place += step)
        if (mask >> place & 1 && (offset -= step) == 0) return place;
    return ~0u;
}

GPU_RT_FN int __mul24(int x, int y) { return int(unsigned(int(unsigned(x) << 8) >> 8) * unsigned(int(unsigned(y) << 8) >> 8)); }
GPU_RT_FN unsigned __umul24(unsigned x, unsigned y) { return (x & 0xffffff) * (y & 0xffffff); }
GPU_RT_FN int __mulhi(int x, int y) { return int((long long)x * y >> 32); }
GPU_RT_FN unsigned __umulhi(unsigned x, unsigned y) { return unsigned(gpu_rt_u64(x) * y >> 32); }
GPU_RT_FN long long __mul64hi(long long x, long long y) { return (long long)((__int128)x * y >> 64); }
GPU_RT_FN gpu_rt_u64 __umul64hi(gpu_rt_u64 x, gpu_rt_u64 y) { return gpu_rt_u64((unsigned __int128)x * y >> 64); }
GPU_RT_FN int __hadd(int x, int y) { return int(((long long)x + y) >> 1); }
GPU_RT_FN int __rhadd(int x, int y) { return int(((long long)x + y + 1) >> 1); }
GPU_RT_FN unsigned __uhadd(unsigned x, unsigned y) { return unsigned((gpu_rt_u64(x) + y) >> 1); }
GPU_RT_FN unsigned __urhadd(unsigned x, unsigned y) { return unsigned((gpu_rt_u64(x) + y + 1) >> 1); }
GPU_RT_FN unsigned __sad(int x, int y, unsigned sum) { return sum + (unsigned(max(x, y)) - min(x, y)); }
GPU_RT_FN unsigned __usad(unsigned x, unsigned y, unsigned sum) { return sum + (max(x, y) - min(x, y)); }

// Extracts one of the 8-bit or 16-bit numbers (the parts) that are packed in a word.
template <class _Part> __device__ inline int gpu_rt_part(unsigned word, unsigned index) {
    return _Part(word >> 8 * sizeof(_Part) * index);
}

template <class _Part> __device__ inline int gpu_rt_saturate(int x) {
    const int bits = 8 * sizeof(_Part), least = _Part(-1) < 0 ? -(1 << (bits - 1)) : 0, most = least + (1 << bits) - 1;
    return x < least ? least : x > most ? most : x;
}

// Adds to `sum` the dot product of the parts of `a` and the bytes of `b` from index `first`.
template <class _Part, class _Byte> __device__ inline unsigned gpu_rt_dot(unsigned a, unsigned b, unsigned first, unsigned sum) {
    for (unsigned i = 0; i < 4 / sizeof(_Part); i++) sum += gpu_rt_part<_Part>(a, i) * gpu_rt_part<_Byte>(b, first + i);
    return sum;
}

#ifdef GPU_RT_HIP
#define GPU_RT_DP4A(T, Byte, function) \
    extern "C" __device__ T function(gpu_rt_packed<Byte, 4>, gpu_rt_packed<Byte, 4>, T sum, bool saturates); \
    GPU_RT_FN T __dp4a(T a, T b, T sum) { return function(gpu_rt_bits<gpu_rt_packed<Byte, 4>>(a), gpu_rt_bits<gpu_rt_packed<Byte, 4>>(b), sum, false); }
GPU_RT_DP4A(int, char, __ockl_sdot4)
GPU_RT_DP4A(unsigned, unsigned char, __ockl_udot4)
#undef GPU_RT_DP4A
#else
GPU_RT_FN int __dp4a(int a, int b, int sum) { return gpu_rt_dot<signed char, signed char>(a, b, 0, sum); }
GPU_RT_FN unsigned __dp4a(unsigned a, unsigned b, unsigned sum) { return gpu_rt_dot<unsigned char, unsigned char>(a, b, 0, sum); }
#endif
#define GPU_RT_DOTS(T, Part, Byte, Parts, Bytes) \
    GPU_RT_FN T __dp2a_lo(T a, T b, T sum) { return gpu_rt_dot<Part, Byte>(a, b, 0, sum); } \
    GPU_RT_FN T __dp2a_hi(T a, T b, T sum) { return gpu_rt_dot<Part, Byte>(a, b, 2, sum); } \
    GPU_RT_FN T __dp2a_lo(Parts a, Bytes b, T sum) { return __dp2a_lo(gpu_rt_bits<T>(a), gpu_rt_bits<T>(b), sum); } \
    GPU_RT_FN T __dp2a_hi(Parts a, Bytes b, T sum) { return __dp2a_hi(gpu_rt_bits<T>(a), gpu_rt_bits<T>(b), sum); } \
    GPU_RT_FN T __dp4a(Bytes a, Bytes b, T sum) { return __dp4a(gpu_rt_bits<T>(a), gpu_rt_bits<T>(b), sum); }
GPU_RT_DOTS(int, short, signed char, short2, char4)
GPU_RT_DOTS(unsigned, unsigned short, unsigned char, ushort2, uchar4)
#undef GPU_RT_DOTS

// Defines a SIMD intrinsic. `each` computes one part of the result from x and y, the operands'
// parts. With a `spread` of 1 the results are packed in a word, and with 0 they are summed.
// `distance` uses max and min, because LLVM 19 miscompiles a choice between two differences.
#define GPU_RT_PACKED_AS(name, Part, spread, each) \
    GPU_RT_FN unsigned name(unsigned a, unsigned b = 0) { \
        typedef Part P; \
        unsigned result = 0; \
        for (unsigned i = 0; i < 4 / sizeof(P); i++) { \
            const int x = gpu_rt_part<P>(a, i), y = gpu_rt_part<P>(b, i), distance = max(x, y) - min(x, y); \
            result += ((void)distance, unsigned(each) & (1u << 8 * sizeof(P)) - 1) << 8 * sizeof(P) * i * spread; \
        } \
        return result; \
    }
#define GPU_RT_PACKED(name, sign, spread, each) \
    GPU_RT_PACKED_AS(name##2, sign short, spread, each) GPU_RT_PACKED_AS(name##4, sign char, spread, each)
#define GPU_RT_EITHER_SIGN(name, spread, each) GPU_RT_PACKED(name##s, signed, spread, each) GPU_RT_PACKED(name##u, unsigned, spread, each)
#define GPU_RT_COMPARE(both, name, test) both(__vcmp##name, 1, -(test)) both(__vset##name, 1, test)
#define GPU_RT_ANY_SIGN(name, spread, each) GPU_RT_PACKED(name, signed, spread, each)
GPU_RT_ANY_SIGN(__vabs, 1, distance)
GPU_RT_ANY_SIGN(__vabsss, 1, gpu_rt_saturate<P>(distance))
GPU_RT_ANY_SIGN(__vneg, 1, -x)
GPU_RT_ANY_SIGN(__vnegss, 1, gpu_rt_saturate<P>(-x))
GPU_RT_ANY_SIGN(__vadd, 1, x + y)
GPU_RT_ANY_SIGN(__vsub, 1, x - y)
GPU_RT_PACKED(__vaddss, signed, 1, gpu_rt_saturate<P>(x + y))
GPU_RT_PACKED(__vaddus, unsigned, 1, gpu_rt_saturate<P>(x + y))
GPU_RT_PACKED(__vsubss, signed, 1, gpu_rt_saturate<P>(x - y))
GPU_RT_PACKED(__vsubus, unsigned, 1, gpu_rt_saturate<P>(x - y))
GPU_RT_PACKED(__vhaddu, unsigned, 1, (x + y) >> 1)
GPU_RT_EITHER_SIGN(__vavg, 1, (x + y + (x + y >= 0)) >> 1)
GPU_RT_EITHER_SIGN(__vabsdiff, 1, distance)
GPU_RT_EITHER_SIGN(__vsad, 0, distance)
GPU_RT_EITHER_SIGN(__vmax, 1, x > y ? x : y)
GPU_RT_EITHER_SIGN(__vmin, 1, x < y ? x : y)
GPU_RT_COMPARE(GPU_RT_ANY_SIGN, eq, x == y)
GPU_RT_COMPARE(GPU_RT_ANY_SIGN, ne, x != y)
GPU_RT_COMPARE(GPU_RT_EITHER_SIGN, ge, x >= y)
GPU_RT_COMPARE(GPU_RT_EITHER_SIGN, gt, x > y)
GPU_RT_COMPARE(GPU_RT_EITHER_SIGN, le, x <= y)
GPU_RT_COMPARE(GPU_RT_EITHER_SIGN, lt, x < y)
#undef GPU_RT_ANY_SIGN
#undef GPU_RT_COMPARE
#undef GPU_RT_EITHER_SIGN
#undef GPU_RT_PACKED
#undef GPU_RT_PACKED_AS
