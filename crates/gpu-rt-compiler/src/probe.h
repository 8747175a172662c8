// Encodes a kernel's parameter types as integers in a template's mangled name, which signature.rs
// decodes. Each parameter has one code:
//
// size << 24 | log2(alignment) << 18 | number << 8 | passing << 4 | class
//
// `class` and `passing` are indices into CLASSES and PASSINGS in signature.rs. `number` describes
// the scalars that the type is made of, as `bytes << 4 | class`, or is 0 if they are unknown.

template <unsigned long long...> struct gpu_rt_codes {};
template <unsigned long long _Value> struct gpu_rt_constant { static const unsigned long long value = _Value; };

// `gpu_rt_class` gives a type's `class`, and `gpu_rt_made_of` gives its `number`.
template <class _T> struct gpu_rt_class : gpu_rt_constant<6> {};
template <class _T, class = _T &> struct gpu_rt_made_of : gpu_rt_constant<0> {};
#define GPU_RT_NUMBER(_T, class_) template <> struct gpu_rt_made_of<_T> : gpu_rt_constant<sizeof(_T) << 4 | class_> {};
#define GPU_RT_CLASS(_T, class_) template <> struct gpu_rt_class<_T> : gpu_rt_constant<class_> {}; GPU_RT_NUMBER(_T, class_)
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
#ifdef __SIZEOF_INT128__
GPU_RT_NUMBER(__int128_t, 2)
GPU_RT_NUMBER(__uint128_t, 3)
#endif
// Before 13, g++ defines the macro for Arm too, where only C has the type.
#if defined(__FLT16_MAX__) && (defined(__clang__) || __GNUC__ >= 13 || defined(__x86_64__))
GPU_RT_NUMBER(_Float16, 4)
#endif
// Clang has no macro that shows whether it supports `__bf16`.
#if defined(__BFLT16_MAX__) || (__clang_major__ >= 17 && (defined(__x86_64__) || defined(__aarch64__) || defined(__AMDGCN__)))
GPU_RT_NUMBER(__bf16, 7)
#endif
#undef GPU_RT_INTEGER
#undef GPU_RT_CLASS
#undef GPU_RT_NUMBER

// These structs may be declared later or never, and a source may use their names for other things.
// So each is recognised by its injected class name. NVRTC substitutes that name only in a call of
// `operator=`, whose result type also rules out a derived struct.
template <class _T> __device__ _T &gpu_rt_reference_to();
#define GPU_RT_NAMED(name, number) \
    template <class _T> \
    struct gpu_rt_made_of<_T, decltype(gpu_rt_reference_to<_T>()._T::name::operator=(gpu_rt_reference_to<_T>()))> : gpu_rt_constant<number> {};
#define GPU_RT_FP8(format) \
    GPU_RT_NAMED(__nv_fp8_##format, 0x14) GPU_RT_NAMED(__nv_fp8x2_##format, 0x14) GPU_RT_NAMED(__nv_fp8x4_##format, 0x14)
GPU_RT_NAMED(__half, 0x24)
GPU_RT_NAMED(__half2, 0x24)
GPU_RT_NAMED(__nv_bfloat16, 0x27)
GPU_RT_NAMED(__nv_bfloat162, 0x27)
GPU_RT_NAMED(hip_bfloat16, 0x27)
GPU_RT_FP8(e4m3)
GPU_RT_FP8(e5m2)
GPU_RT_FP8(e8m0)

// The toolkit's `__half_raw` and similar structs have no injected class name. Each is recognised as
// a type that converts to a small float and back.
#define GPU_RT_RAW_FORM(negate) \
    template <class _T> \
    struct gpu_rt_made_of<_T, decltype(gpu_rt_reference_to<_T>() = negate(gpu_rt_reference_to<_T>()).operator _T())> \
        : gpu_rt_made_of<decltype(negate(gpu_rt_reference_to<_T>()))> {};
GPU_RT_RAW_FORM(__hneg)
GPU_RT_RAW_FORM(__hneg2)
#undef GPU_RT_RAW_FORM

#define GPU_RT_VECTOR(_T) template <> struct gpu_rt_made_of<_T> : gpu_rt_made_of<decltype(_T::x)> {};
#define GPU_RT_VECTORS(name) GPU_RT_VECTOR(name##1) GPU_RT_VECTOR(name##2) GPU_RT_VECTOR(name##3) GPU_RT_VECTOR(name##4)
// CUDA 12 lacks the forms with an alignment in their name.
#define GPU_RT_WIDE_VECTORS(name) \
    GPU_RT_VECTORS(name) \
    GPU_RT_NAMED(name##4_16a, gpu_rt_made_of<name##1>::value) GPU_RT_NAMED(name##4_32a, gpu_rt_made_of<name##1>::value)
GPU_RT_VECTORS(char) GPU_RT_VECTORS(uchar) GPU_RT_VECTORS(short) GPU_RT_VECTORS(ushort)
GPU_RT_VECTORS(int) GPU_RT_VECTORS(uint) GPU_RT_VECTORS(float) GPU_RT_VECTOR(dim3)
GPU_RT_WIDE_VECTORS(long) GPU_RT_WIDE_VECTORS(ulong) GPU_RT_WIDE_VECTORS(longlong) GPU_RT_WIDE_VECTORS(ulonglong)
GPU_RT_WIDE_VECTORS(double)
#undef GPU_RT_WIDE_VECTORS
#undef GPU_RT_VECTORS
#undef GPU_RT_VECTOR
#undef GPU_RT_FP8

template <class _T, size_t _N> struct gpu_rt_made_of<_T[_N], _T (&)[_N]> : gpu_rt_made_of<_T> {};
// The `array` of `std` or `cuda::std`.
template <class> struct gpu_rt_array_of : gpu_rt_constant<0> {};
template <template <class, size_t> class _A, class _T, size_t _N>
struct gpu_rt_array_of<_A<_T, _N>> : gpu_rt_constant<sizeof(_A<_T, _N>) == _N * sizeof(_T) ? gpu_rt_made_of<_T>::value : 0> {};
GPU_RT_NAMED(array, gpu_rt_array_of<_T>::value)
#undef GPU_RT_NAMED

template <size_t _N> struct gpu_rt_log2 : gpu_rt_constant<gpu_rt_log2<_N / 2>::value + 1> {};
template <> struct gpu_rt_log2<1> : gpu_rt_constant<0> {};

template <class _T, class = void> struct gpu_rt_element : gpu_rt_constant<0> {};
template <> struct gpu_rt_element<void> : gpu_rt_constant<0> {};
template <class _T> struct gpu_rt_element<_T, decltype(void(sizeof(_T)))>
    : gpu_rt_constant<sizeof(_T) << 24 | gpu_rt_log2<alignof(_T)>::value << 18 | gpu_rt_made_of<_T>::value << 8 | gpu_rt_class<_T>::value> {};

template <class _T> struct gpu_rt_code : gpu_rt_element<_T> {};
#define GPU_RT_POINTER(qualifiers, passing) \
    template <class _T> struct gpu_rt_code<qualifiers _T *> : gpu_rt_constant<gpu_rt_element<_T>::value | passing << 4> {};
GPU_RT_POINTER(const, 1)
GPU_RT_POINTER(const volatile, 1)
GPU_RT_POINTER(, 2)
GPU_RT_POINTER(volatile, 2)
#undef GPU_RT_POINTER

// Converts a pointer to an array of any depth into a pointer to one element.
template <class _P> struct gpu_rt_innermost { typedef _P type; };
template <class _T, size_t _N> struct gpu_rt_innermost<_T (*)[_N]> : gpu_rt_innermost<_T *> {};

template <class... _A> struct gpu_rt_kernel {
    typedef gpu_rt_codes<gpu_rt_code<_A>::value...> codes;
    typedef void function(_A...);
    typedef function *pointer;
};
template <class... _A> __device__ gpu_rt_kernel<_A...> gpu_rt_describe(void (*)(_A...));

template <int _Index, class _Codes, class _F> __device__ char gpu_rt_signature;
