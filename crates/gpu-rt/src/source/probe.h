// Spells a kernel's parameter types as numbers in a template's name, which signature.rs reads.
// A code is size << 8 | passing << 4 | class.

template <unsigned long long...> struct gpu_rt_codes {};

template <class T, class = void> struct gpu_rt_size { static const unsigned long long value = 0; };
template <class T> struct gpu_rt_size<T, decltype(void(sizeof(T)))> {
    static const unsigned long long value = sizeof(T);
};

template <class T> struct gpu_rt_element {
    static const unsigned long long value = gpu_rt_size<T>::value << 8 | 6;
};
template <> struct gpu_rt_element<void> { static const unsigned long long value = 0; };
#define GPU_RT_CLASS(T, number) \
    template <> struct gpu_rt_element<T> { static const unsigned long long value = sizeof(T) << 8 | number; };
#define GPU_RT_INTEGER(T) GPU_RT_CLASS(signed T, 2) GPU_RT_CLASS(unsigned T, 3)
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

template <class T> struct gpu_rt_code : gpu_rt_element<T> {};
#define GPU_RT_POINTER(qualifiers, passing) \
    template <class T> struct gpu_rt_code<qualifiers T *> { \
        static const unsigned long long value = gpu_rt_element<T>::value | passing << 4; \
    };
GPU_RT_POINTER(const, 1)
GPU_RT_POINTER(const volatile, 1)
GPU_RT_POINTER(, 2)
GPU_RT_POINTER(volatile, 2)
#undef GPU_RT_POINTER

template <class... A> struct gpu_rt_kernel {
    typedef gpu_rt_codes<gpu_rt_code<A>::value...> codes;
    typedef void function(A...);
    typedef function *pointer;
};
template <class... A> __device__ gpu_rt_kernel<A...> gpu_rt_describe(void (*)(A...));

template <int Index, class Codes, class F> __global__ void gpu_rt_signature() {}
