// CUB's small types and type traits. Our CUB is in `gpu_rt_cub`, which `cub` and `hipcub` both use.
#pragma once

#include <gpu_rt/cub/legacy.h>

struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;
struct hip_bfloat16;

namespace gpu_rt_cub {

using namespace gpu_rt_cub_legacy;

struct NullType {
    typedef NullType value_type;
    NullType() = default;
    template <class _T> __device__ explicit NullType(const _T &) {}
    template <class _T> __device__ NullType &operator=(const _T &) { return *this; }
    __device__ bool operator==(const NullType &) const { return true; }
    __device__ bool operator!=(const NullType &) const { return false; }
};

// Room for a `_T` that has no constructor, so it may be `__shared__` or in a union.
template <class _T> struct Uninitialized {
    unsigned char storage[sizeof(_T)] __attribute__((aligned(alignof(_T))));
    __device__ _T &Alias() { return reinterpret_cast<_T &>(*this); }
};

template <class _Key, class _Value> struct KeyValuePair {
    typedef _Key Key;
    typedef _Value Value;
    _Key key;
    _Value value;

    KeyValuePair() = default;
    __device__ KeyValuePair(const _Key &key, const _Value &value) : key(key), value(value) {}
    __device__ bool operator==(const KeyValuePair &other) const { return key == other.key && value == other.value; }
    __device__ bool operator!=(const KeyValuePair &other) const { return key != other.key || value != other.value; }
};

template <class _T> struct DoubleBuffer {
    _T *d_buffers[2] = {};
    int selector = 0;

    DoubleBuffer() = default;
    __device__ DoubleBuffer(_T *current, _T *alternate) : d_buffers{current, alternate} {}
    __device__ _T *Current() { return d_buffers[selector]; }
    __device__ _T *Alternate() { return d_buffers[selector ^ 1]; }
};

// Rounds up.
template <int _N> struct Log2 { enum { VALUE = 1 + Log2<_N / 2 + _N % 2>::VALUE }; };
template <> struct Log2<1> { enum { VALUE = 0 }; };
template <int _N> struct PowerOfTwo { enum { VALUE = (_N & (_N - 1)) == 0 }; };

enum Category { NOT_A_NUMBER, SIGNED_INTEGER, UNSIGNED_INTEGER, FLOATING_POINT };

// `TwiddleIn` maps a number's bits to an unsigned integer that sorts as the number does.
// `_Largest` is the bits of a float format's largest finite value.
template <class _T, class _Bits, Category _Kind, _Bits _Largest = _Bits(~_Bits(0)) / (_Kind == SIGNED_INTEGER ? 2 : 1)> struct gpu_rt_key_traits {
    typedef _Bits UnsignedBits;
    static constexpr Category CATEGORY = _Kind;
    static constexpr _Bits HIGH_BIT = _Kind == UNSIGNED_INTEGER ? 0 : _Bits(_Bits(1) << (8 * sizeof(_Bits) - 1));
    static constexpr _Bits MAX_KEY = _Bits(~HIGH_BIT), LOWEST_KEY = _Kind == FLOATING_POINT ? _Bits(~_Bits(0)) : HIGH_BIT;

    __device__ static _Bits TwiddleIn(_Bits bits) { return _Bits(_Kind == FLOATING_POINT && (bits & HIGH_BIT) ? ~bits : bits ^ HIGH_BIT); }
    __device__ static _Bits TwiddleOut(_Bits bits) { return _Bits(_Kind == FLOATING_POINT && !(bits & HIGH_BIT) ? ~bits : bits ^ HIGH_BIT); }
    __device__ static _T Max() { return gpu_rt_bits<_T>(_Bits(_Largest)); }
    __device__ static _T Lowest() { return gpu_rt_bits<_T>(_Bits(_Kind == FLOATING_POINT ? _Largest | HIGH_BIT : HIGH_BIT)); }
};

template <class _T> struct NumericTraits { static constexpr Category CATEGORY = NOT_A_NUMBER; };
#define GPU_RT_NUMBER(T, ...) template <> struct NumericTraits<T> : gpu_rt_key_traits<T, __VA_ARGS__> {};
#define GPU_RT_INTEGERS(T) GPU_RT_NUMBER(signed T, unsigned T, SIGNED_INTEGER) GPU_RT_NUMBER(unsigned T, unsigned T, UNSIGNED_INTEGER)
GPU_RT_INTEGERS(char) GPU_RT_INTEGERS(short) GPU_RT_INTEGERS(int) GPU_RT_INTEGERS(long) GPU_RT_INTEGERS(long long)
#if !defined(GPU_RT_CUDA) || defined(__CUDACC_RTC_INT128__)
GPU_RT_INTEGERS(__int128)
#endif
GPU_RT_NUMBER(bool, unsigned char, UNSIGNED_INTEGER, 1)
GPU_RT_NUMBER(char, unsigned char, ('\xff' < 0 ? SIGNED_INTEGER : UNSIGNED_INTEGER))
GPU_RT_NUMBER(double, gpu_rt_u64, FLOATING_POINT, 0x7fefffffffffffff)
GPU_RT_NUMBER(float, unsigned, FLOATING_POINT, 0x7f7fffff)
GPU_RT_NUMBER(__half, unsigned short, FLOATING_POINT, 0x7bff)
GPU_RT_NUMBER(__nv_bfloat16, unsigned short, FLOATING_POINT, 0x7f7f)
GPU_RT_NUMBER(hip_bfloat16, unsigned short, FLOATING_POINT, 0x7f7f)
GPU_RT_NUMBER(__nv_fp8_e4m3, unsigned char, FLOATING_POINT, 0x7e)
GPU_RT_NUMBER(__nv_fp8_e5m2, unsigned char, FLOATING_POINT, 0x7b)
#undef GPU_RT_INTEGERS
#undef GPU_RT_NUMBER

template <class _T> struct Traits : NumericTraits<_T> {};
template <class _T> struct Traits<const _T> : NumericTraits<_T> {};

} // namespace gpu_rt_cub
