// The types of one, two and four floats of at most 8 bits, for fp8.h, fp6.h and fp4.h. A `_Format`
// has these members:
// - `stride`: the bits that a number takes up in a pair.
// - `encode`: returns the bits for a float or a double.
// - `value` and `as_half`: convert the bits back.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <gpu_rt/core/formats.h>

template <int _Bits> struct gpu_rt_packed_bits { typedef unsigned char type; };
template <> struct gpu_rt_packed_bits<16> { typedef unsigned short type; };
template <> struct gpu_rt_packed_bits<32> { typedef unsigned type; };

#define GPU_RT_TO(T) __device__ explicit operator T() const { return gpu_rt_to_integer<T>(_Format::value(__x), cudaRoundZero); }
#define GPU_RT_BOTH_WAYS(T) GPU_RT_TO(T) __device__ explicit gpu_rt_minifloat(T x) : gpu_rt_minifloat(gpu_rt_to_odd(x)) {}
template <class _Format> struct gpu_rt_minifloat {
    unsigned char __x;

    gpu_rt_minifloat() = default;
    __device__ explicit gpu_rt_minifloat(double x) : __x(_Format::encode(x)) {}
    __device__ explicit gpu_rt_minifloat(float x) : __x(_Format::encode(x)) {}
    __device__ explicit gpu_rt_minifloat(__half x) : gpu_rt_minifloat(__half2float(x)) {}
    __device__ explicit gpu_rt_minifloat(__nv_bfloat16 x) : gpu_rt_minifloat(__bfloat162float(x)) {}
    __device__ explicit operator double() const { return _Format::value(__x); }
    __device__ explicit operator float() const { return _Format::value(__x); }
    __device__ explicit operator __half() const { return _Format::as_half(__x); }
    __device__ explicit operator __nv_bfloat16() const { return __float2bfloat16(_Format::value(__x)); }
    // Comparing the bits keeps a subnormal value from being flushed to zero.
    __device__ explicit operator bool() const { return gpu_rt_bits<unsigned>(_Format::value(__x)) << 1 != 0; }
    GPU_RT_TO(char) GPU_RT_TO(signed char) GPU_RT_TO(unsigned char)
    GPU_RT_BOTH_WAYS(short) GPU_RT_BOTH_WAYS(unsigned short) GPU_RT_BOTH_WAYS(int) GPU_RT_BOTH_WAYS(unsigned)
    GPU_RT_BOTH_WAYS(long) GPU_RT_BOTH_WAYS(unsigned long) GPU_RT_BOTH_WAYS(long long) GPU_RT_BOTH_WAYS(unsigned long long)
};
#undef GPU_RT_BOTH_WAYS
#undef GPU_RT_TO

// Encodes two numbers, with the first in the low bits.
template <class _Format, class _Real> __device__ inline unsigned gpu_rt_encode_pair(_Real low, _Real high) {
    return _Format::encode(low) | _Format::encode(high) << _Format::stride;
}

// Returns the bits of the number at `index`. A format of 4 bits ignores the next number's.
template <class _Format> __device__ inline unsigned char gpu_rt_bits_at(unsigned bits, int index) { return (unsigned char)(bits >> index * _Format::stride); }

template <class _Format> struct gpu_rt_minifloat2 {
    typename gpu_rt_packed_bits<2 * _Format::stride>::type __x;

    gpu_rt_minifloat2() = default;
    __device__ explicit gpu_rt_minifloat2(double2 v) : __x(gpu_rt_encode_pair<_Format>(v.x, v.y)) {}
    __device__ explicit gpu_rt_minifloat2(float2 v) : __x(gpu_rt_encode_pair<_Format>(v.x, v.y)) {}
    __device__ explicit gpu_rt_minifloat2(__half2 v) : gpu_rt_minifloat2(__half22float2(v)) {}
    __device__ explicit gpu_rt_minifloat2(__nv_bfloat162 v) : gpu_rt_minifloat2(__bfloat1622float2(v)) {}
    __device__ explicit operator float2() const { return {_Format::value(gpu_rt_bits_at<_Format>(__x, 0)), _Format::value(gpu_rt_bits_at<_Format>(__x, 1))}; }
    __device__ explicit operator __half2() const {
        return __halves2half2(_Format::as_half(gpu_rt_bits_at<_Format>(__x, 0)), _Format::as_half(gpu_rt_bits_at<_Format>(__x, 1)));
    }
};

template <class _Format> struct gpu_rt_minifloat4 {
    typename gpu_rt_packed_bits<4 * _Format::stride>::type __x;

    gpu_rt_minifloat4() = default;
    // Takes a float4 or any of the types of four doubles.
    template <class _T, class = decltype(_T::w)>
    __device__ explicit gpu_rt_minifloat4(_T v) : __x(gpu_rt_encode_pair<_Format>(v.x, v.y) | gpu_rt_encode_pair<_Format>(v.z, v.w) << 2 * _Format::stride) {}
    __device__ explicit gpu_rt_minifloat4(__half2 low, __half2 high)
        : gpu_rt_minifloat4(float4{__low2float(low), __high2float(low), __low2float(high), __high2float(high)}) {}
    __device__ explicit gpu_rt_minifloat4(__nv_bfloat162 low, __nv_bfloat162 high)
        : gpu_rt_minifloat4(float4{__low2float(low), __high2float(low), __low2float(high), __high2float(high)}) {}
    __device__ explicit operator float4() const {
        const auto member = [this](int index) { return _Format::value(gpu_rt_bits_at<_Format>(__x, index)); };
        return {member(0), member(1), member(2), member(3)};
    }
};

// A format with no infinity or NaN, in which a number that is too large saturates.
template <int _Exponent, int _Fraction> struct gpu_rt_finite_format {
    static constexpr int stride = _Exponent + _Fraction < 4 ? 4 : 8;

    __device__ static unsigned char encode(double x, cudaRoundMode mode = cudaRoundNearest) {
        // The toolkit asserts the same.
        if (mode != cudaRoundNearest && mode != cudaRoundZero) __trap();
        const unsigned sign = 1u << (_Exponent + _Fraction), largest = sign - 1;
        if (x != x) return largest;
        const unsigned magnitude = gpu_rt_round_magnitude<_Exponent, _Fraction>(x, mode, largest);
        return (gpu_rt_bits<long long>(x) < 0 ? sign : 0) | (magnitude < largest ? magnitude : largest);
    }
    __device__ static float value(unsigned char bits) { return gpu_rt_widen_finite<_Exponent, _Fraction>(bits); }
    __device__ static __half as_half(unsigned char bits) { return __float2half(value(bits)); }
};
