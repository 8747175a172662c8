// The operators that CUB's input iterators share.
#pragma once

// `_Self` supplies `at(index)`. If its starting point can vary, it also supplies `distance`, which
// subtracts another iterator's starting point from its own.
template <class _Self, class _T, class _Offset> struct gpu_rt_cub_iterator {
    typedef _T value_type;
    typedef _T reference;
    typedef _T *pointer;
    typedef _Offset difference_type;
    _Offset offset = 0;

    __device__ _Offset distance(const _Self &) const { return 0; }
    __device__ _T operator[](_Offset index) const { return self().at(offset + index); }
    __device__ _T operator*() const { return self().at(offset); }
    __device__ _Self &operator+=(_Offset count) { return offset += count, static_cast<_Self &>(*this); }
    __device__ _Self &operator-=(_Offset count) { return *this += -count; }
    __device__ _Self &operator++() { return *this += 1; }
    __device__ _Self operator++(int) { return (*this += 1) - 1; }
    __device__ _Self operator+(_Offset count) const { return _Self(self()) += count; }
    __device__ _Self operator-(_Offset count) const { return _Self(self()) -= count; }
    __device__ _Offset operator-(const gpu_rt_cub_iterator &other) const { return self().distance(other.self()) + offset - other.offset; }
    __device__ bool operator==(const gpu_rt_cub_iterator &other) const { return *this - other == 0; }
    __device__ bool operator!=(const gpu_rt_cub_iterator &other) const { return *this - other != 0; }

private:
    __device__ const _Self &self() const { return static_cast<const _Self &>(*this); }
};
