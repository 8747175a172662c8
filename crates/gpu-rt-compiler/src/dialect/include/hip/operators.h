// HIP's arithmetic on vector types: member by member, with a number standing for all members.
#pragma once

// CUDA 13 deprecates the widest vector types, such as `double4`. 1444 is that warning.
#ifdef GPU_RT_CUDA
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1444
#endif
template <class> struct gpu_rt_vector {};
#define GPU_RT_VECTOR(name, members) \
    template <> struct gpu_rt_vector<name##members> { typedef name##members type; typedef decltype(type::x) part; enum { count = members }; };
#define GPU_RT_VECTORS(name) GPU_RT_VECTOR(name, 1) GPU_RT_VECTOR(name, 2) GPU_RT_VECTOR(name, 3) GPU_RT_VECTOR(name, 4)
GPU_RT_VECTORS(char) GPU_RT_VECTORS(uchar) GPU_RT_VECTORS(short) GPU_RT_VECTORS(ushort) GPU_RT_VECTORS(int) GPU_RT_VECTORS(uint)
GPU_RT_VECTORS(float) GPU_RT_VECTORS(long) GPU_RT_VECTORS(ulong) GPU_RT_VECTORS(longlong) GPU_RT_VECTORS(ulonglong) GPU_RT_VECTORS(double)
#undef GPU_RT_VECTORS
#undef GPU_RT_VECTOR
#ifdef GPU_RT_CUDA
#pragma nv_diagnostic pop
#endif

#define GPU_RT_FOR_VECTORS template <class _V, class _Part = typename gpu_rt_vector<_V>::part> __device__ inline
#define GPU_RT_PART typename gpu_rt_vector<_V>::part
#define GPU_RT_EACH(statement) for (int i = 0; i < gpu_rt_vector<_V>::count; i++) statement;
#define GPU_RT_AT(v) ((_Part *)&v)[i]
#define GPU_RT_OPERATOR(sign) \
    GPU_RT_FOR_VECTORS _V &operator sign##=(_V &a, _V b) { GPU_RT_EACH(GPU_RT_AT(a) sign##= GPU_RT_AT(b)) return a; } \
    GPU_RT_FOR_VECTORS _V &operator sign##=(_V &a, GPU_RT_PART b) { GPU_RT_EACH(GPU_RT_AT(a) sign##= b) return a; } \
    GPU_RT_FOR_VECTORS _V operator sign(_V a, _V b) { GPU_RT_EACH(GPU_RT_AT(a) sign##= GPU_RT_AT(b)) return a; } \
    GPU_RT_FOR_VECTORS _V operator sign(_V a, GPU_RT_PART b) { GPU_RT_EACH(GPU_RT_AT(a) sign##= b) return a; } \
    GPU_RT_FOR_VECTORS _V operator sign(GPU_RT_PART a, _V b) { GPU_RT_EACH(GPU_RT_AT(b) = a sign GPU_RT_AT(b)) return b; }
GPU_RT_OPERATOR(+) GPU_RT_OPERATOR(-) GPU_RT_OPERATOR(*) GPU_RT_OPERATOR(/) GPU_RT_OPERATOR(%)
GPU_RT_OPERATOR(&) GPU_RT_OPERATOR(|) GPU_RT_OPERATOR(^) GPU_RT_OPERATOR(<<) GPU_RT_OPERATOR(>>)
GPU_RT_FOR_VECTORS _V operator-(_V a) { GPU_RT_EACH(GPU_RT_AT(a) = -GPU_RT_AT(a)) return a; }
GPU_RT_FOR_VECTORS _V operator~(_V a) { GPU_RT_EACH(GPU_RT_AT(a) = ~GPU_RT_AT(a)) return a; }
GPU_RT_FOR_VECTORS bool operator==(_V a, _V b) { GPU_RT_EACH(if (GPU_RT_AT(a) != GPU_RT_AT(b)) return false) return true; }
GPU_RT_FOR_VECTORS bool operator!=(_V a, _V b) { return !(a == b); }
#undef GPU_RT_OPERATOR
#undef GPU_RT_AT
#undef GPU_RT_EACH
#undef GPU_RT_PART
#undef GPU_RT_FOR_VECTORS
