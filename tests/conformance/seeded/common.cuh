// What every generated kernel uses.

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

// It mirrors its namesake in inputs.rs.
struct Inputs { u64 words[256]; f64 doubles[256]; f32 floats[256]; u32 counts[256]; };
#define INPUT(array, offset) in->array[(id + offset) % 256]

// Each member is changed by one kind of atomic, so that their order does not matter.
struct Totals { u64 long_sum, long_most; f64 double_sum; f32 float_sum; i32 least; u32 sum, most, all, any, parity, wrapped; };
extern __shared__ u64 dynamic[];

// Every NaN counts as the same one. With `x == x ? ... : 1`, CUDA 13.0's ptxas gives 1 for a float made from a bool.
template <class T> __device__ inline u64 bits(T x) { return x; }
__device__ inline u64 bits(f32 x) { return __float_as_uint(x) << 1 > 0xffu << 24 ? ~0u : __float_as_uint(x); }
__device__ inline u64 bits(f64 x) { return u64(__double_as_longlong(x)) << 1 > 0x7ffull << 53 ? ~0ull : __double_as_longlong(x); }
// A thread's result is a digest of every value that it has seen.
#define SEE(x) (seen = (seen ^ seen >> 29) * 0x9e3779b97f4a7c15 + bits(x))

template <class T> __device__ inline T divisor(T x) { return x == 0 || (T(-1) < 1 && x == T(-1)) ? 7 : x; }
template <class T> __device__ inline T within(T x, T least, T most) { return x >= least && x <= most ? x : least / 3 + most / 7; }
#ifdef CASTS_OUT_OF_RANGE
#define MAYBE_WITHIN(x, least, most) (x)
#else
#define MAYBE_WITHIN within
#endif

// Some lane of a mask that is not empty.
__device__ inline u32 lane_of(u32 mask, u32 choice) { return __ffs(mask >> choice % 32 ? mask >> choice % 32 << choice % 32 : mask) - 1; }

__device__ inline void add_by_swapping(u32 *sum, u32 value) {
    for (u32 expected = 0, found; (found = atomicCAS(sum, expected, expected + value)) != expected;) expected = found;
}

__device__ inline u64 digest(const Totals &t) {
    return t.long_sum + 3 * t.long_most + 5 * bits(t.double_sum) + 7 * bits(t.float_sum) + 11ull * t.least + 13ull * t.sum + 17ull * t.most
        + 19ull * t.all + 23ull * t.any + 29ull * t.parity + 31ull * t.wrapped;
}
