// Spells a kernel's parameter types as numbers in a template's name, which signature.rs reads.
// A code is size << 8 | passing << 4 | class.

template <unsigned long long...> struct gpu_rt_codes {};

template <class _T, class = void> struct gpu_rt_size { static const unsigned long long value = 0; };
template <class _T> struct gpu_rt_size<_T, decltype(void(sizeof(_T)))> {
    static const unsigned long long value = sizeof(_T);
};

template <class _T> struct gpu_rt_element {
    static const unsigned long long value = gpu_rt_size<_T>::value << 8 | 6;
};
template <> struct gpu_rt_element<void> { static const unsigned long long value = 0; };
#define GPU_RT_CLASS(_T, number) \
    template <> struct gpu_rt_element<_T> { static const unsigned long long value = sizeof(_T) << 8 | number; };
#define GPU_RT_INTEGER(_T) GPU_RT_CLASS(signed _T, 2) GPU_RT_CLASS(unsigned _T, 3)
GPU_RT_CLASS(bool, 1)
GPU_RT_INTEGER(char)
GPU_RT_INTEGER(short)
GPU_RT_INTEGER(int)
GPU_RT_INTEGER(long)
GPU_RT_INTEGER(long long)
GPU_RT_CLASS(float, 4)
GPU_RT_CLASS(double, 4)
GPU_RT_CLASS(char, 5)
#undef GPU_RT_INTEGER
#undef GPU_RT_CLASS

template <class _T> struct gpu_rt_code : gpu_rt_element<_T> {};
#define GPU_RT_POINTER(qualifiers, passing) \
    template <class _T> struct gpu_rt_code<qualifiers _T *> { \
        static const unsigned long long value = gpu_rt_element<_T>::value | passing << 4; \
    };
GPU_RT_POINTER(const, 1)
GPU_RT_POINTER(const volatile, 1)
GPU_RT_POINTER(, 2)
GPU_RT_POINTER(volatile, 2)
#undef GPU_RT_POINTER

template <class... _A> struct gpu_rt_kernel {
    typedef gpu_rt_codes<gpu_rt_code<_A>::value...> codes;
    typedef void function(_A...);
    typedef function *pointer;
};
template <class... _A> __device__ gpu_rt_kernel<_A...> gpu_rt_describe(void (*)(_A...));

template <int _Index, class _Codes, class _F> __global__ void gpu_rt_signature() {}
