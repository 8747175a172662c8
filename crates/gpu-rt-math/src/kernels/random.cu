// Fills memory with random numbers. The host defines Output, Distribution and ITEMS.
//
// Every backend must give the same bits. So this uses only operations that IEEE 754 defines exactly,
// and none of the maths library. It is compiled without fused multiply-add.
#include "philox.cuh"

constexpr bool IS_WIDE = sizeof(Output) == 8;

// Returns a multiple of 2^-24 or 2^-53 in [0, 1), from the top bits of a word or a pair of words.
template <class T> INLINE T fraction(const Bits &bits, unsigned index) {
    if constexpr (IS_WIDE) return T((long long)(bits.pair(index) >> 11)) * T(0x1p-53);
    else return T(int(bits.words[index] >> 8)) * T(0x1p-24);
}

template <class T> struct Uniform {
    static constexpr unsigned COUNT = IS_WIDE ? 2 : 4;
    T low, width, greatest;

    INLINE void draw(const Bits &bits, T (&numbers)[COUNT]) const {
        UNROLL for (unsigned i = 0; i < COUNT; i++) {
            const T number = low + width * fraction<T>(bits, i);
            numbers[i] = number < greatest ? number : greatest;
        }
    }
};

// Gives the bits that `Uniform` does for [0, 1), with less arithmetic.
template <class T> struct Unit : Uniform<T> {
    INLINE void draw(const Bits &bits, T (&numbers)[Uniform<T>::COUNT]) const {
        UNROLL for (unsigned i = 0; i < Uniform<T>::COUNT; i++) numbers[i] = fraction<T>(bits, i);
    }
};

// Returns the logarithm of x, which is in (0, 1], as 2 atanh((m - 1) / (m + 1)) + e log 2.
template <class T> INLINE T logarithm(T x) {
    int exponent;
    if constexpr (IS_WIDE) {
        exponent = int((__double_as_longlong(x) - __double_as_longlong(0.7071067811865476)) >> 52);
        x = __longlong_as_double(__double_as_longlong(x) - exponent * (1ll << 52));
    } else {
        exponent = (__float_as_int(x) - __float_as_int(0.70710677f)) >> 23;
        x = __int_as_float(__float_as_int(x) - exponent * (1 << 23));
    }
    const T s = (x - 1) / (x + 1), square = s * s;
    T series = 0;
    UNROLL for (int power = IS_WIDE ? 21 : 9; power > 0; power -= 2) series = series * square + T(2.0 / power);
    return T(exponent) * T(0.6931471805599453) + s * series;
}

// Gives the cosine and sine of a fraction of a turn, by Taylor's series around the nearest axis.
template <class T> INLINE void direction(T turns, T &cosine, T &sine) {
    const int quarter = int(turns * 4 + T(0.5));
    const T angle = (turns * 4 - T(quarter)) * T(1.5707963267948966), square = angle * angle;
    T c = 1, s = 1;
    UNROLL for (int n = IS_WIDE ? 16 : 10; n > 0; n -= 2) {
        c = 1 - square * T(1.0 / (n * (n - 1))) * c;
        s = 1 - square * T(1.0 / (n * (n + 1))) * s;
    }
    s *= angle;
    cosine = (quarter & 1 ? s : c) * T(1 - ((quarter + 1) & 2));
    sine = (quarter & 1 ? c : s) * T(1 - (quarter & 2));
}

// The Box-Muller transform.
template <class T> struct Normal {
    static constexpr unsigned COUNT = IS_WIDE ? 2 : 4;
    T mean, deviation;

    INLINE void draw(const Bits &bits, T (&numbers)[COUNT]) const {
        UNROLL for (unsigned i = 0; i < COUNT; i += 2) {
            const T square = -2 * logarithm(1 - fraction<T>(bits, i));
            const T radius = deviation * (IS_WIDE ? T(__dsqrt_rn(square)) : T(__fsqrt_rn(square)));
            T cosine, sine;
            direction(fraction<T>(bits, i + 1), cosine, sine);
            numbers[i] = mean + radius * cosine, numbers[i + 1] = mean + radius * sine;
        }
    }
};

// Scales at least 32 more bits than the result has, so no value is favoured by over 1 in 2^32.
template <class T> struct Integers {
    static constexpr unsigned COUNT = IS_WIDE ? 1 : 2;
    // A count of 0 stands for 2^64.
    u64 low, count;

    INLINE void draw(const Bits &bits, T (&numbers)[COUNT]) const {
        UNROLL for (unsigned i = 0; i < COUNT; i++) {
            const u64 top = bits.pair(i);
            u64 offset = __umul64hi(top, count);
            if constexpr (IS_WIDE) offset = count == 0 ? top : offset + (top * count > ~__umul64hi(bits.pair(1), count));
            numbers[i] = T(low + offset);
        }
    }
};

// Returns how many launches came before this one, and counts this one.
//
// The blocks of a launch add exactly 2^BLOCK_BITS to the state between them. So each sees the same
// upper bits, in whatever order they run.
INLINE u64 take_sequence(u64 *state) {
    __shared__ u64 before;
    if (thread_index() == 0) before = atomicAdd(state, blockIdx.x == 0 ? (1ull << BLOCK_BITS) - (gridDim.x - 1) : 1);
    sync_block();
    return before >> BLOCK_BITS;
}

KERNEL random_fill(Output *output, u64 length, u64 seed, u64 *state, Distribution<Output> distribution) {
    constexpr unsigned COUNT = Distribution<Output>::COUNT;
    typedef Vector<Output, COUNT> Numbers;
    const u64 sequence = take_sequence(state);
    const auto numbers_at = [&](u64 index) {
        Numbers numbers;
        distribution.draw(philox(seed, sequence, index), numbers.items);
        return numbers;
    };
    const u64 vectors = Numbers::fits(output) ? length / COUNT : 0;
    for_each_index<ITEMS>(vectors, [&](u64 index) { ((Numbers *)output)[index] = numbers_at(index); });
    for_each_index<1>((length + COUNT - 1) / COUNT - vectors, [&](u64 index) {
        const Numbers numbers = numbers_at(index += vectors);
        UNROLL for (unsigned i = 0; i < COUNT; i++)
            if (index * COUNT + i < length) output[index * COUNT + i] = numbers.items[i];
    });
}
