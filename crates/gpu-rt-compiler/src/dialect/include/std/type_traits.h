// <type_traits>.
#pragma once

#include <gpu_rt/std/stddef.h>

namespace std {

template <class _T, _T _Value> struct integral_constant {
    static constexpr _T value = _Value;
    typedef _T value_type;
    typedef integral_constant type;
    __device__ constexpr operator _T() const { return _Value; }
    __device__ constexpr _T operator()() const { return _Value; }
};
template <bool _Value> using bool_constant = integral_constant<bool, _Value>;
typedef bool_constant<true> true_type;
typedef bool_constant<false> false_type;

template <class...> using void_t = void;
template <bool, class _T = void> struct enable_if {};
template <class _T> struct enable_if<true, _T> { typedef _T type; };
template <bool _If, class _T = void> using enable_if_t = typename enable_if<_If, _T>::type;
template <bool, class _Then, class> struct conditional { typedef _Then type; };
template <class _Then, class _Else> struct conditional<false, _Then, _Else> { typedef _Else type; };
template <bool _If, class _Then, class _Else> using conditional_t = typename conditional<_If, _Then, _Else>::type;

// GPU_RT_CHANGE defines a trait that transforms a type. GPU_RT_CHANGE_OF specialises it.
#define GPU_RT_CHANGE(name, ...) \
    template <class _T> struct name { typedef __VA_ARGS__ type; }; \
    template <class _T> using name##_t = typename name<_T>::type;
#define GPU_RT_CHANGE_OF(name, pattern, ...) template <class _T> struct name<pattern> { typedef __VA_ARGS__ type; };
GPU_RT_CHANGE(type_identity, _T)
GPU_RT_CHANGE(remove_const, _T) GPU_RT_CHANGE_OF(remove_const, const _T, _T)
GPU_RT_CHANGE(remove_volatile, _T) GPU_RT_CHANGE_OF(remove_volatile, volatile _T, _T)
GPU_RT_CHANGE(remove_cv, remove_const_t<remove_volatile_t<_T>>)
GPU_RT_CHANGE(remove_reference, _T) GPU_RT_CHANGE_OF(remove_reference, _T &, _T) GPU_RT_CHANGE_OF(remove_reference, _T &&, _T)
GPU_RT_CHANGE(remove_cvref, remove_cv_t<remove_reference_t<_T>>)
GPU_RT_CHANGE(remove_pointer, _T) GPU_RT_CHANGE_OF(remove_pointer, _T *, _T) GPU_RT_CHANGE_OF(remove_pointer, _T *const, _T)
GPU_RT_CHANGE(remove_extent, _T) GPU_RT_CHANGE_OF(remove_extent, _T[], _T)
template <class _T, size_t _N> struct remove_extent<_T[_N]> { typedef _T type; };
GPU_RT_CHANGE(add_const, const _T)
GPU_RT_CHANGE(add_pointer, remove_reference_t<_T> *)
GPU_RT_CHANGE(add_lvalue_reference, _T &)
GPU_RT_CHANGE(add_rvalue_reference, _T &&)
GPU_RT_CHANGE(underlying_type, __underlying_type(_T))
GPU_RT_CHANGE(make_signed, _T) GPU_RT_CHANGE_OF(make_signed, const _T, const make_signed_t<_T>)
GPU_RT_CHANGE(make_unsigned, _T) GPU_RT_CHANGE_OF(make_unsigned, const _T, const make_unsigned_t<_T>)
#define GPU_RT_SIGNS(Signed, Unsigned, T) \
    template <> struct make_signed<Unsigned> { typedef signed T type; }; \
    template <> struct make_unsigned<Signed> { typedef unsigned T type; };
#define GPU_RT_BOTH_SIGNS(T) GPU_RT_SIGNS(signed T, unsigned T, T)
GPU_RT_SIGNS(char, char, char)
GPU_RT_BOTH_SIGNS(char) GPU_RT_BOTH_SIGNS(short) GPU_RT_BOTH_SIGNS(int) GPU_RT_BOTH_SIGNS(long) GPU_RT_BOTH_SIGNS(long long)

template <class _T> __device__ _T &&declval() noexcept;
template <class _T> __device__ void gpu_rt_accept(_T);
template <class _From, class _To, class = void> struct gpu_rt_converts : false_type {};
template <class _From, class _To> struct gpu_rt_converts<_From, _To, decltype(gpu_rt_accept<_To>(declval<_From>()))> : true_type {};
// Whether `_T`, without const and volatile, is one of the other types.
template <class _T, class... _Any> struct gpu_rt_among : false_type {};
template <class _T, class _First, class... _Rest>
struct gpu_rt_among<_T, _First, _Rest...> : bool_constant<gpu_rt_same<remove_cv_t<_T>, _First>::value || gpu_rt_among<_T, _Rest...>::value> {};

// GPU_RT_TRAIT defines a boolean trait of one type, and GPU_RT_RELATION a trait of two types.
#define GPU_RT_TRAIT(name, ...) \
    template <class _T> struct name : bool_constant<(__VA_ARGS__)> {}; \
    template <class _T> constexpr bool name##_v = name<_T>::value;
#define GPU_RT_RELATION(name, ...) \
    template <class _A, class _B> struct name : bool_constant<(__VA_ARGS__)> {}; \
    template <class _A, class _B> constexpr bool name##_v = name<_A, _B>::value;
#define GPU_RT_CHANGED_BY(change) !gpu_rt_same<_T, change<_T>>::value
GPU_RT_RELATION(is_same, gpu_rt_same<_A, _B>::value)
GPU_RT_RELATION(is_base_of, __is_base_of(_A, _B))
GPU_RT_RELATION(is_convertible, gpu_rt_converts<_A, _B>::value)
GPU_RT_TRAIT(is_void, gpu_rt_among<_T, void>::value)
GPU_RT_TRAIT(is_floating_point, gpu_rt_among<_T, float, double, long double>::value)
GPU_RT_TRAIT(is_integral, gpu_rt_among<_T, bool, char, wchar_t, char16_t, char32_t, signed char, unsigned char, short, unsigned short,
                                       int, unsigned, long, unsigned long, long long, unsigned long long>::value)
GPU_RT_TRAIT(is_arithmetic, is_integral<_T>::value || is_floating_point<_T>::value)
GPU_RT_TRAIT(is_fundamental, is_arithmetic<_T>::value || gpu_rt_among<_T, void, nullptr_t>::value)
GPU_RT_TRAIT(is_signed, is_floating_point<_T>::value || gpu_rt_among<_T, signed char, short, int, long, long long>::value ||
                            (gpu_rt_among<_T, char>::value && '\xff' < 0))
GPU_RT_TRAIT(is_unsigned, is_integral<_T>::value && !is_signed<_T>::value)
GPU_RT_TRAIT(is_const, GPU_RT_CHANGED_BY(remove_const_t))
GPU_RT_TRAIT(is_volatile, GPU_RT_CHANGED_BY(remove_volatile_t))
GPU_RT_TRAIT(is_pointer, GPU_RT_CHANGED_BY(remove_pointer_t))
GPU_RT_TRAIT(is_array, GPU_RT_CHANGED_BY(remove_extent_t))
GPU_RT_TRAIT(is_reference, GPU_RT_CHANGED_BY(remove_reference_t))
GPU_RT_TRAIT(is_lvalue_reference, gpu_rt_same<_T, remove_reference_t<_T> &>::value)
GPU_RT_TRAIT(is_rvalue_reference, gpu_rt_same<_T, remove_reference_t<_T> &&>::value)
GPU_RT_TRAIT(is_function, !is_const<const _T>::value && !is_reference<_T>::value)
GPU_RT_TRAIT(is_enum, __is_enum(_T))
GPU_RT_TRAIT(is_class, __is_class(_T))
GPU_RT_TRAIT(is_union, __is_union(_T))
GPU_RT_TRAIT(is_empty, __is_empty(_T))
GPU_RT_TRAIT(is_pod, __is_pod(_T))
GPU_RT_TRAIT(is_trivial, __is_trivial(_T))
GPU_RT_TRAIT(is_trivially_copyable, __is_trivially_copyable(_T))
GPU_RT_TRAIT(is_standard_layout, __is_standard_layout(_T))
GPU_RT_TRAIT(is_default_constructible, __is_constructible(_T))
GPU_RT_TRAIT(is_scalar, is_arithmetic<_T>::value || is_enum<_T>::value || is_pointer<_T>::value)
GPU_RT_TRAIT(negation, !_T::value)
template <class _T, class... _A> struct is_constructible : bool_constant<__is_constructible(_T, _A...)> {};
template <class _T, class... _A> constexpr bool is_constructible_v = is_constructible<_T, _A...>::value;
template <class _T> struct alignment_of : integral_constant<size_t, alignof(_T)> {};
template <class _T> constexpr size_t alignment_of_v = alignof(_T);

#define GPU_RT_LOGIC(name, empty) \
    template <class...> struct name : bool_constant<empty> {}; \
    template <class _First, class... _Rest> struct name<_First, _Rest...> : conditional_t<bool(_First::value) == empty, name<_Rest...>, _First> {}; \
    template <class... _All> constexpr bool name##_v = name<_All...>::value;
GPU_RT_LOGIC(conjunction, true)
GPU_RT_LOGIC(disjunction, false)

GPU_RT_CHANGE(decay, conditional_t<is_array<remove_reference_t<_T>>::value || is_function<remove_reference_t<_T>>::value,
                                   remove_extent_t<remove_reference_t<_T>> *, remove_cvref_t<_T>>)

template <class _First, class... _Rest> struct common_type : decay<_First> {};
template <class _A, class _B, class... _Rest>
struct common_type<_A, _B, _Rest...> : common_type<decltype(true ? declval<_A>() : declval<_B>()), _Rest...> {};
template <class... _All> using common_type_t = typename common_type<_All...>::type;

template <class _F, class... _A> using invoke_result_t = decltype(declval<_F>()(declval<_A>()...));
template <class _F, class... _A> struct invoke_result { typedef invoke_result_t<_F, _A...> type; };

} // namespace std

#undef GPU_RT_LOGIC
#undef GPU_RT_CHANGED_BY
#undef GPU_RT_RELATION
#undef GPU_RT_TRAIT
#undef GPU_RT_BOTH_SIGNS
#undef GPU_RT_SIGNS
#undef GPU_RT_CHANGE_OF
#undef GPU_RT_CHANGE
