// CUB's loads and stores with cache modifiers, and the iterators that it still has in version 3.
#pragma once

#include <gpu_rt/cub/types.h>

namespace gpu_rt_cub {

enum CacheLoadModifier { LOAD_DEFAULT, LOAD_CA, LOAD_CG, LOAD_CS, LOAD_CV, LOAD_LDG, LOAD_VOLATILE };
enum CacheStoreModifier { STORE_DEFAULT, STORE_WB, STORE_CG, STORE_CS, STORE_WT, STORE_VOLATILE };

// A `_T` as the widest words that its alignment allows.
template <class _T, int _Bytes = alignof(_T)> struct gpu_rt_words { typedef gpu_rt_u64 word; word words[sizeof(_T) / 8]; };
template <class _T> struct gpu_rt_words<_T, 4> { typedef unsigned word; word words[sizeof(_T) / 4]; };
template <class _T> struct gpu_rt_words<_T, 2> { typedef unsigned short word; word words[sizeof(_T) / 2]; };
template <class _T> struct gpu_rt_words<_T, 1> { typedef unsigned char word; word words[sizeof(_T)]; };

// Most modifiers are only hints. Those that bypass a cache are also used to pass values between
// running blocks, so their accesses must reach memory.
template <CacheLoadModifier _How, class _Input> __device__ inline auto ThreadLoad(_Input input) { return *input; }
template <CacheLoadModifier _How, class _T> __device__ inline auto ThreadLoad(_T *address) {
    if constexpr (_How == LOAD_CG || _How == LOAD_CV || _How == LOAD_VOLATILE) {
        gpu_rt_words<_T> copy;
        auto *from = (const volatile typename gpu_rt_words<_T>::word *)address;
        for (auto &word : copy.words) word = *from++;
        return gpu_rt_bits<decltype(ThreadLoad<LOAD_DEFAULT>(address))>(copy);
    } else {
        return *address;
    }
}

template <CacheStoreModifier _How, class _Output, class _T> __device__ inline void ThreadStore(_Output output, _T value) { *output = value; }
template <CacheStoreModifier _How, class _To, class _T> __device__ inline void ThreadStore(_To *address, _T value) {
    if constexpr (_How == STORE_CG || _How == STORE_WT || _How == STORE_VOLATILE) {
        const auto copy = gpu_rt_bits<gpu_rt_words<_To>>(static_cast<_To>(value));
        auto *to = (volatile typename gpu_rt_words<_To>::word *)address;
        for (auto word : copy.words) *to++ = word;
    } else {
        *address = value;
    }
}

template <CacheLoadModifier _How, class _T, class _Offset = long long>
struct CacheModifiedInputIterator : gpu_rt_cub_iterator<CacheModifiedInputIterator<_How, _T, _Offset>, _T, _Offset> {
    const _T *start;
    __device__ CacheModifiedInputIterator(const _T *start) : start(start) {}
    __device__ _T at(_Offset index) const { return ThreadLoad<_How>(start + index); }
    __device__ _Offset distance(const CacheModifiedInputIterator &other) const { return start - other.start; }
};

template <class _Input> __device__ _Input gpu_rt_some();

template <class _Input, class _Offset = long long, class _T = decltype(ThreadLoad<LOAD_DEFAULT>(gpu_rt_some<_Input>()))>
struct ArgIndexInputIterator : gpu_rt_cub_iterator<ArgIndexInputIterator<_Input, _Offset, _T>, KeyValuePair<_Offset, _T>, _Offset> {
    _Input input;
    __device__ ArgIndexInputIterator(_Input input, _Offset offset = 0) : input(input) { this->offset = offset; }
    __device__ KeyValuePair<_Offset, _T> at(_Offset index) const { return KeyValuePair<_Offset, _T>(index, input[index]); }
};

} // namespace gpu_rt_cub
