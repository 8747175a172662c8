// The table of integer intrinsics. table.cuh explains the macros.
#include "table.cuh"

#define PACKED(name, ...) EXACT(name##2(__VA_ARGS__)) EXACT(name##4(__VA_ARGS__))
#define EITHER_SIGN(name) PACKED(name##s, x, y) PACKED(name##u, x, y)
#define NARROWED(name, value) MODES(__##name##2half, value) MODES(__##name##2bfloat16, value)
#define FROM(name) MODES(__##name##2float, x) NARROWED(name, x) EXACT(__half(x)) EXACT(__nv_bfloat16(x)) EXACT(__nv_fp8_e4m3(x).__x) EXACT(__nv_fp8_e5m2(x).__x)
#define EXTREMES EXACT(min(x, y)) EXACT(max(x, y)) ATOMIC(atomicMin, y) ATOMIC(atomicMax, y)
#define ATOMICS \
    ATOMIC(atomicAdd, y) ATOMIC(atomicExch, y) ATOMIC(atomicAnd, y) ATOMIC(atomicOr, y) ATOMIC(atomicXor, y) ATOMIC(atomicCAS, y, z) \
    ATOMIC(atomicAdd_block, y) ATOMIC(atomicAdd_system, y) ATOMIC(atomicCAS_block, y, z) ATOMIC(atomicMax_system, y)
#define DOTS(Parts, Bytes) \
    EXACT(__dp4a(x, y, z)) EXACT(__dp2a_lo(x, y, z)) EXACT(__dp2a_hi(x, y, z)) EXACT(__dp4a(bits_as<Bytes>(x), bits_as<Bytes>(y), z)) \
    EXACT(__dp2a_lo(bits_as<Parts>(x), bits_as<Bytes>(y), z)) EXACT(__dp2a_hi(bits_as<Parts>(x), bits_as<Bytes>(y), z))

TABLE(of_i32, int)
    EXACT(__clz(x)) EXACT(__ffs(x)) EXACT(__ffs(x) - 1 < 0) EXACT(__mul24(x, y)) EXACT(__mulhi(x, y)) EXACT(__hadd(x, y)) EXACT(__rhadd(x, y))
    EXACT(__sad(x, y, z)) EXACT(abs(x)) EXACT(min(x, unsigned(y))) EXACT(__int_as_float(x)) EXACT(__int2double_rn(x))
    EXACT(__hiloint2double(x, y)) EXACT(__short_as_half(x)) EXACT(__short_as_bfloat16(x))
    DOTS(short2, char4) FROM(int) NARROWED(short, short(x)) EXTREMES ATOMICS ATOMIC(atomicSub, y)
END

TABLE(of_u32, unsigned)
    EXACT(__popc(x)) EXACT(__brev(x)) EXACT(__byte_perm(x, y, z)) EXACT(__fns(x, y % 32, n % 34))
    EXACT(__funnelshift_l(x, y, z)) EXACT(__funnelshift_r(x, y, z)) EXACT(__funnelshift_lc(x, y, z % 70)) EXACT(__funnelshift_rc(x, y, z % 70))
    EXACT(__umul24(x, y)) EXACT(__umulhi(x, y)) EXACT(__uhadd(x, y)) EXACT(__urhadd(x, y)) EXACT(__usad(x, y, z))
    EXACT(umin(x, y)) EXACT(umax(x, y)) EXACT(__uint_as_float(x)) EXACT(__uint2double_rn(x))
    EXACT(__ushort_as_half(x)) EXACT(__ushort_as_bfloat16(x))
    PACKED(__vabs, x) PACKED(__vabsss, x) PACKED(__vneg, x) PACKED(__vnegss, x)
    PACKED(__vadd, x, y) PACKED(__vaddss, x, y) PACKED(__vaddus, x, y) PACKED(__vhaddu, x, y)
    PACKED(__vsub, x, y) PACKED(__vsubss, x, y) PACKED(__vsubus, x, y)
    EITHER_SIGN(__vavg) EITHER_SIGN(__vabsdiff) EITHER_SIGN(__vsad) EITHER_SIGN(__vmax) EITHER_SIGN(__vmin)
    PACKED(__vcmpeq, x, y) PACKED(__vcmpne, x, y) EITHER_SIGN(__vcmpge) EITHER_SIGN(__vcmpgt) EITHER_SIGN(__vcmple) EITHER_SIGN(__vcmplt)
    PACKED(__vseteq, x, y) PACKED(__vsetne, x, y) EITHER_SIGN(__vsetge) EITHER_SIGN(__vsetgt) EITHER_SIGN(__vsetle) EITHER_SIGN(__vsetlt)
    DOTS(ushort2, uchar4) FROM(uint) NARROWED(ushort, (unsigned short)x) EXTREMES ATOMICS
    ATOMIC(atomicSub, y) ATOMIC(atomicInc, y) ATOMIC(atomicDec, y)
    EXACT(*cell = x, atomicCAS((unsigned short *)cell + n % 2 * n % 2, (unsigned short)y, (unsigned short)z), *cell)
    EXACT(__stcg(cell, x), __ldcg(cell)) EXACT(__stcs(cell, x), __ldcs(cell)) EXACT(__stwb(cell, x), __ldca(cell))
    EXACT(__stwt(cell, x), __ldcv(cell)) EXACT(*cell = x, __ldlu(cell)) EXACT(__ldg(inputs + index))
END

TABLE(of_i64, long long)
    EXACT(__clzll(x)) EXACT(__ffsll(x)) EXACT(__mul64hi(x, y)) EXACT(llabs(x)) EXACT(llmin(x, y)) EXACT(llmax(x, y))
    EXACT(__longlong_as_double(x)) MODES(__ll2double, x) FROM(ll) EXTREMES
END

TABLE(of_u64, u64)
    EXACT(__popcll(x)) EXACT(__brevll(x)) EXACT(__umul64hi(x, y)) EXACT(ullmin(x, y)) EXACT(ullmax(x, y))
    MODES(__ull2double, x) FROM(ull) EXTREMES ATOMICS
END
