// The copy behind every `memcpy_async`. It has finished when it returns, which is one of the
// timings that an asynchronous copy may have.
#pragma once

// The alignment that a type of element promises.
template <class _T> constexpr size_t gpu_rt_element_alignment = alignof(_T);
template <> inline constexpr size_t gpu_rt_element_alignment<void> = 1;

// The alignment that a type of size promises, as `cuda::aligned_size_t` does.
template <class _Size> constexpr size_t gpu_rt_size_alignment = 1;
template <template <size_t> class _Size, size_t _Alignment> constexpr size_t gpu_rt_size_alignment<_Size<_Alignment>> = _Alignment;

// Its bytes are characters, so it may alias any type.
template <size_t _Bytes> struct __attribute__((aligned(_Bytes))) gpu_rt_copy_unit { unsigned char bytes[_Bytes]; };

// Makes the share of a copy that belongs to the thread `rank` of `threads`.
template <class _T, class _Size> __device__ inline void gpu_rt_copy_share(size_t rank, size_t threads, void *to, const void *from, size_t bytes) {
    constexpr size_t by_element = gpu_rt_element_alignment<_T>, by_size = gpu_rt_size_alignment<_Size>;
    constexpr size_t alignment = by_element > by_size ? by_element : by_size;
    typedef gpu_rt_copy_unit<(alignment < 16 ? alignment : 16)> unit;
    const size_t units = bytes / sizeof(unit);
    for (size_t i = rank; i < units; i += threads) ((unit *)to)[i] = ((const unit *)from)[i];
    for (size_t i = units * sizeof(unit) + rank; i < bytes; i += threads) ((char *)to)[i] = ((const char *)from)[i];
}
