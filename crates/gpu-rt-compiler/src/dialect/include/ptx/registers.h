// PTX's types, and moving values to and from registers. Every register is a `gpu_rt_u64`.

typedef bool gpu_rt_ptx_pred;
typedef signed char gpu_rt_ptx_s8;
typedef short gpu_rt_ptx_s16;
typedef int gpu_rt_ptx_s32;
typedef long long gpu_rt_ptx_s64;
typedef unsigned char gpu_rt_ptx_u8, gpu_rt_ptx_b8;
typedef unsigned short gpu_rt_ptx_u16, gpu_rt_ptx_b16;
typedef unsigned gpu_rt_ptx_u32, gpu_rt_ptx_b32;
typedef gpu_rt_u64 gpu_rt_ptx_u64, gpu_rt_ptx_b64;
typedef float gpu_rt_ptx_f32;
typedef double gpu_rt_ptx_f64;

template <int _Bytes> struct gpu_rt_ptx_sized { typedef gpu_rt_u64 type __attribute__((vector_size(_Bytes))); };
template <> struct gpu_rt_ptx_sized<1> { typedef unsigned char type; };
template <> struct gpu_rt_ptx_sized<2> { typedef unsigned short type; };
template <> struct gpu_rt_ptx_sized<4> { typedef unsigned type; };
template <> struct gpu_rt_ptx_sized<8> { typedef gpu_rt_u64 type; };
// The unsigned type that has the size of `_T`.
template <class _T> using gpu_rt_ptx_unsigned = typename gpu_rt_ptx_sized<sizeof(_T)>::type;

// A float that C++ lacks. Its format fills the high bits of `bits`.
template <class _Bits, int _Exponent, int _Fraction> struct gpu_rt_ptx_small {
    static constexpr int exponent = _Exponent, fraction = _Fraction, padding = 8 * sizeof(_Bits) - 1 - _Exponent - _Fraction;
    _Bits bits;
};
template <class _T> struct alignas(2 * sizeof(_T)) gpu_rt_ptx_pair { _T low, high; };
typedef gpu_rt_ptx_small<unsigned short, 5, 10> gpu_rt_ptx_f16;
typedef gpu_rt_ptx_small<unsigned short, 8, 7> gpu_rt_ptx_bf16;
typedef gpu_rt_ptx_small<unsigned, 8, 10> gpu_rt_ptx_tf32;
typedef gpu_rt_ptx_pair<gpu_rt_ptx_f16> gpu_rt_ptx_f16x2;
typedef gpu_rt_ptx_pair<gpu_rt_ptx_bf16> gpu_rt_ptx_bf16x2;
typedef gpu_rt_ptx_pair<gpu_rt_ptx_small<unsigned char, 4, 3>> gpu_rt_ptx_e4m3x2;
typedef gpu_rt_ptx_pair<gpu_rt_ptx_small<unsigned char, 5, 2>> gpu_rt_ptx_e5m2x2;

// The operands `{a, b}` and `a|b`.
template <class _T, int _Count> struct alignas(_Count * sizeof(_T)) gpu_rt_ptx_list { _T at[_Count]; };

template <class _T> constexpr bool gpu_rt_ptx_is_native_float = gpu_rt_same<_T, float>::value || gpu_rt_same<_T, double>::value;
template <class _T> constexpr bool gpu_rt_ptx_is_float = __is_class(_T) || gpu_rt_ptx_is_native_float<_T>;
template <class _T> constexpr bool gpu_rt_ptx_is_signed = _T(-1) < _T(1);
template <class _T> constexpr bool gpu_rt_ptx_is_pair = false;
template <class _T> constexpr bool gpu_rt_ptx_is_pair<gpu_rt_ptx_pair<_T>> = true;

// Returns a register that holds the value. A signed integer is extended with its sign.
template <class _T> __device__ inline gpu_rt_u64 gpu_rt_ptx_bits(_T value) {
    if constexpr (gpu_rt_ptx_is_float<_T>) return gpu_rt_bits<gpu_rt_ptx_unsigned<_T>>(value);
    else return (gpu_rt_u64)value;
}

// Returns the value in a register's low bits.
template <class _T> __device__ inline _T gpu_rt_ptx_as(gpu_rt_u64 bits) {
    if constexpr (gpu_rt_ptx_is_float<_T>) return gpu_rt_bits<_T>(gpu_rt_ptx_unsigned<_T>(bits));
    else return (_T)bits;
}

template <class _T> __device__ inline void gpu_rt_ptx_assign(_T &output, gpu_rt_u64 bits) { output = gpu_rt_ptx_as<_T>(bits); }
template <class _T> __device__ inline void gpu_rt_ptx_assign(volatile _T &output, gpu_rt_u64 bits) { output = gpu_rt_ptx_as<_T>(bits); }

template <class _Part, class _T> __device__ inline auto gpu_rt_ptx_split(_T whole) {
    return gpu_rt_bits<gpu_rt_ptx_list<_Part, sizeof(_T) / sizeof(_Part)>>(whole);
}

GPU_RT_FN unsigned gpu_rt_ptx_high(gpu_rt_u64 bits) { return unsigned(bits >> 32); }

// Turns an opcode or a modifier into a number, so that it can be a template argument. Words of up
// to nine letters all get different numbers.
__device__ constexpr gpu_rt_u64 gpu_rt_ptx_word(const char *text) { return *text ? *text + 131 * gpu_rt_ptx_word(text + 1) : 0; }

// An instruction's name, without its types.
template <gpu_rt_u64 _Opcode, gpu_rt_u64... _Modifiers> struct gpu_rt_ptx_name {
    __device__ static constexpr bool is(const char *opcode) { return _Opcode == gpu_rt_ptx_word(opcode); }
    __device__ static constexpr bool has([[maybe_unused]] const char *modifier) { return (false || ... || (_Modifiers == gpu_rt_ptx_word(modifier))); }
};
// A name that has no modifiers.
typedef gpu_rt_ptx_name<0> gpu_rt_ptx_plain;
