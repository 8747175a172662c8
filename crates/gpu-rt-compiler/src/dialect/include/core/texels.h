// A texel as a texture unit returns it, and its conversion to the type that a kernel asks for.

// As in a GPU's registers, each channel is 32 bits, which the reader takes as a float or an integer.
union gpu_rt_texel { float real[4]; int whole[4]; };

template <class _T, class = void> struct gpu_rt_channel { typedef _T type; };
template <class _T> struct gpu_rt_channel<_T, decltype(void(sizeof(_T::x)))> { typedef decltype(_T::x) type; };

template <class _T> __device__ inline _T gpu_rt_unpack(const gpu_rt_texel &texel) {
    typedef typename gpu_rt_channel<_T>::type Channel;
    _T value;
    for (unsigned c = 0; c < sizeof(_T) / sizeof(Channel); c++)
        // `Channel(0.5) != 0` tests for a floating-point type.
        ((Channel *)&value)[c] = Channel(0.5) != 0 ? Channel(texel.real[c]) : Channel(texel.whole[c]);
    return value;
}
