// <optional>.
#pragma once

#include <gpu_rt/std/utility.h>

namespace std {

struct nullopt_t { GPU_RT_CONSTEXPR explicit nullopt_t(int) {} };
constexpr nullopt_t nullopt{0};

// An optional is trivially copyable if its value is, so that it can be a kernel's parameter.
#define GPU_RT_FIELDS \
    union { char nothing; remove_const_t<_T> item; }; \
    bool present; \
    GPU_RT_CONSTEXPR gpu_rt_optional_fields() : nothing(), present(false) {} \
    template <class... _A> GPU_RT_CONSTEXPR gpu_rt_optional_fields(in_place_t, _A &&...a) : item(static_cast<_A &&>(a)...), present(true) {} \
    template <class... _A> __device__ void fill(_A &&...a) { clear(), new (std::addressof(item)) _T(static_cast<_A &&>(a)...), present = true; }
template <class _T, bool = is_trivially_copyable_v<_T>> struct gpu_rt_optional_fields {
    GPU_RT_FIELDS
    GPU_RT_CONSTEXPR void clear() { present = false; }
};
template <class _T> struct gpu_rt_optional_fields<_T, false> {
    typedef gpu_rt_optional_fields _Self;
    GPU_RT_FIELDS
    __device__ void clear() { if (std::exchange(present, false)) item.~_T(); }
    template <class _U> __device__ _Self &assign(bool given, _U &&x) {
        if (given && present) item = static_cast<_U &&>(x);
        else given ? fill(static_cast<_U &&>(x)) : clear();
        return *this;
    }
    __device__ gpu_rt_optional_fields(const _Self &other) : _Self() { if (other.present) fill(other.item); }
    __device__ gpu_rt_optional_fields(_Self &&other) : _Self() { if (other.present) fill(std::move(other.item)); }
    __device__ _Self &operator=(const _Self &other) { return assign(other.present, other.item); }
    __device__ _Self &operator=(_Self &&other) { return assign(other.present, std::move(other.item)); }
    __device__ ~gpu_rt_optional_fields() { clear(); }
};
#undef GPU_RT_FIELDS

template <class _T> class optional;
template <class> constexpr bool gpu_rt_is_optional = false;
template <class _T> constexpr bool gpu_rt_is_optional<optional<_T>> = true;
template <> constexpr bool gpu_rt_is_optional<nullopt_t> = true;

template <class _T> class optional {
    gpu_rt_optional_fields<_T> fields;

public:
    typedef _T value_type;
    optional() = default;
    GPU_RT_CONSTEXPR optional(nullopt_t) noexcept {}
    template <class... _A> GPU_RT_CONSTEXPR explicit optional(in_place_t, _A &&...a) : fields(in_place_t(), static_cast<_A &&>(a)...) {}
    template <class _U = _T, enable_if_t<!gpu_rt_is_optional<decay_t<_U>> && !is_same_v<decay_t<_U>, in_place_t>, int> = 0,
              enable_if_t<is_constructible_v<_T, _U>, int> = 0>
    GPU_RT_CONSTEXPR optional(_U &&x) : fields(in_place_t(), static_cast<_U &&>(x)) {}
    template <class _U, enable_if_t<is_constructible_v<_T, const _U &>, int> = 0> __device__ optional(const optional<_U> &other) { if (other) emplace(*other); }

    template <class... _A> __device__ _T &emplace(_A &&...a) { return fields.fill(static_cast<_A &&>(a)...), fields.item; }
    GPU_RT_CONSTEXPR void reset() noexcept { fields.clear(); }
    GPU_RT_CONSTEXPR void swap(optional &other) { std::swap(*this, other); }
    GPU_RT_CONSTEXPR bool has_value() const noexcept { return fields.present; }
    GPU_RT_CONSTEXPR explicit operator bool() const noexcept { return fields.present; }
    GPU_RT_CONSTEXPR _T *operator->() { return std::addressof(fields.item); }
    GPU_RT_CONSTEXPR const _T *operator->() const { return std::addressof(fields.item); }
    template <class _U> GPU_RT_CONSTEXPR _T value_or(_U &&other) const { return fields.present ? fields.item : static_cast<_T>(static_cast<_U &&>(other)); }
#define GPU_RT_ACCESS(qualifiers) \
    GPU_RT_CONSTEXPR _T qualifiers operator*() qualifiers { return static_cast<_T qualifiers>(fields.item); } \
    GPU_RT_CONSTEXPR _T qualifiers value() qualifiers { return fields.present ? void() : __trap(), static_cast<_T qualifiers>(fields.item); }
    GPU_RT_ACCESS(&) GPU_RT_ACCESS(const &) GPU_RT_ACCESS(&&)
#undef GPU_RT_ACCESS
};
template <class _T> GPU_RT_GUIDE optional(_T) -> optional<_T>;
template <class _T> GPU_RT_CONSTEXPR optional<decay_t<_T>> make_optional(_T &&x) { return optional<decay_t<_T>>(in_place_t(), static_cast<_T &&>(x)); }
template <class _T, class... _A> GPU_RT_CONSTEXPR optional<_T> make_optional(_A &&...a) { return optional<_T>(in_place_t(), static_cast<_A &&>(a)...); }

// Compares the values if both sides have one. Otherwise having none counts as less.
#define GPU_RT_COMPARE(op) \
    template <class _A, class _B> GPU_RT_CONSTEXPR bool operator op(const optional<_A> &a, const optional<_B> &b) { \
        return a && b ? *a op *b : bool(a) op bool(b); \
    } \
    template <class _A, class _B> GPU_RT_CONSTEXPR bool operator op(const optional<_A> &a, const _B &b) { return a ? *a op b : 0 op 1; } \
    template <class _A, class _B> GPU_RT_CONSTEXPR bool operator op(const _A &a, const optional<_B> &b) { return b ? a op *b : 1 op 0; } \
    template <class _A> GPU_RT_CONSTEXPR bool operator op(const optional<_A> &a, nullopt_t) { return a.has_value() op false; } \
    template <class _B> GPU_RT_CONSTEXPR bool operator op(nullopt_t, const optional<_B> &b) { return false op b.has_value(); }
GPU_RT_COMPARE(==) GPU_RT_COMPARE(!=) GPU_RT_COMPARE(<) GPU_RT_COMPARE(>) GPU_RT_COMPARE(<=) GPU_RT_COMPARE(>=)
#undef GPU_RT_COMPARE

} // namespace std
