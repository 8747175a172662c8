// cuRAND's generators and distributions. The expected values come from the toolkit's
// curand_kernel.h, compiled for the host.
// launch: 1 1 0
// right: 0
#include <curand_kernel.h>

#include "../check.cuh"

typedef unsigned long long u64;
typedef curandStatePhilox4_32_10_t Philox;
typedef curandStateMRG32k3a_t Mrg;

static_assert(sizeof(curandState) == 48 && sizeof(Philox) == 64 && alignof(Philox) == 16 && sizeof(Mrg) == 48, "");
static_assert(sizeof(curandStateSobol32_t) == 140 && sizeof(curandStateScrambledSobol64_t) == 536, "");

constexpr int ROUNDS = 64;

__device__ u64 mix(u64 digest, u64 value) { return (digest ^ digest >> 29 ^ value) * 0x9e3779b97f4a7c15 + 1; }
__device__ bool near(double found, double right, double tolerance) { return fabs(found - right) < tolerance; }

// Jumps of every length, and the words of the state, which end where its flags do.
template <class State> __device__ __noinline__ u64 jumps(int subsequence_bits, int words) {
    u64 digest = 0;
#pragma unroll 1
    for (int i = 0; i < ROUNDS; i++) {
        State state;
        const u64 subsequence = i == 1 ? ~0ull : mix(digest, 1), offset = i == 1 ? ~0ull - 2 : mix(digest, 2);
        curand_init(digest, subsequence >> (64 - subsequence_bits) >> i / 2 * 2 % 64, offset >> i / 2 * 6 % 64, &state);
        for (int j = 0; j < 5; j++) digest = mix(digest, curand(&state));
        skipahead(i == 1 ? ~0ull : digest >> i % 64, &state);
        skipahead_sequence(digest >> (i + 1) * 7 % 64, &state);
        digest = mix(digest, curand(&state));
        unsigned bits[16];
        memcpy(bits, &state, sizeof state);
        for (int j = 0; j < words; j++) digest = mix(digest, bits[j]);
    }
    return digest;
}

template <class State> __device__ State seeded() {
    State state;
    curand_init(1234, 5, 7, &state);
    return state;
}

template <class State, class Word, class... Scramble> __device__ State sobol(Word offset, Scramble... scramble) {
    Word directions[8 * sizeof(Word)];
    for (unsigned i = 0; i < 8 * sizeof(Word); i++) directions[i] = Word(mix(mix(i, 3), 4) >> 1 | 1) << (8 * sizeof(Word) - 1 - i);
    State state;
    curand_init(directions, scramble..., offset, &state);
    return state;
}

// Uniform numbers involve no rounding that a compiler may change, so all their bits must agree.
template <class State> __device__ __noinline__ u64 uniforms(State state) {
    u64 digest = 0;
#pragma unroll 1
    for (int i = 0; i < ROUNDS; i++) {
        digest = mix(digest, curand(&state));
        digest = mix(digest, u64(curand_uniform(&state) * 0x1p62));
        digest = mix(digest, u64(curand_uniform_double(&state) * 0x1p62));
        if (i > 8) skipahead(digest >> 40, &state);
    }
    return digest;
}

// The order of the calls varies, so that a kept number is sometimes used and sometimes dropped.
template <class State> __device__ __noinline__ double floats(State state) {
    double sum = 0;
#pragma unroll 1
    for (int i = 0; i < ROUNDS; i++) sum += (i % 7 + 1) * (i % 5 < 3 ? curand_normal(&state) : curand_log_normal(&state, 0.25f, 0.5f));
    return sum;
}
template <class State> __device__ __noinline__ double doubles(State state) {
    double sum = 0;
#pragma unroll 1
    for (int i = 0; i < ROUNDS; i++) sum += (i % 7 + 1) * (i % 5 < 3 ? curand_normal_double(&state) : curand_log_normal_double(&state, 0.25, 0.5));
    return sum;
}

template <class Two> __device__ double weigh2(Two v) { return v.x + 2.0 * v.y; }
template <class Four> __device__ double weigh4(Four v) { return weigh2(v) + 3.0 * v.z + 4.0 * v.w; }

template <class State> __device__ __noinline__ double pairs(State state) {
    double sum = weigh2(curand_normal2(&state));
    sum += weigh2(curand_normal2_double(&state));
    sum += weigh2(curand_log_normal2(&state, 0.25f, 0.5f));
    return sum + weigh2(curand_log_normal2_double(&state, 0.25, 0.5));
}

// Each round starts at another of the four numbers of Philox's output.
__device__ __noinline__ double fours(Philox state) {
    double sum = 0;
#pragma unroll 1
    for (int i = 0; i < 4; i++, curand(&state)) {
        sum += weigh4(curand4(&state)) * 0x1p-32;
        sum += weigh4(curand_uniform4(&state));
        sum += weigh2(curand_uniform2_double(&state));
        sum += weigh4(curand_uniform4_double(&state));
        sum += weigh4(curand_normal4(&state));
        sum += weigh4(curand_normal4_double(&state));
        sum += weigh4(curand_log_normal4(&state, 0.25f, 0.5f));
        sum += weigh4(curand_log_normal4_double(&state, 0.25, 0.5));
    }
#pragma unroll 1
    for (double mean = 3; mean < 1e4; mean *= 40) sum += weigh4(curand_poisson4(&state, mean));
    return sum;
}

template <class State> __device__ __noinline__ u64 poissons(State state) {
    u64 digest = 0;
#pragma unroll 1
    for (double mean = 0.5; mean < 1e5; mean *= 12)
        for (int i = 0; i < ROUNDS / 32; i++) digest = mix(digest, curand_poisson(&state, mean));
    return digest;
}

__global__ void __launch_bounds__(64) k(int *out) {
    const curandState xorwow = seeded<curandState>();
    const Philox philox = seeded<Philox>();
    const Mrg mrg = seeded<Mrg>();
    // Two of these are about to wrap their index.
    const auto sobol32 = sobol<curandStateSobol32_t>(~5u);
    const auto sobol64 = sobol<curandStateSobol64_t>(~5ull);
    const auto scrambled32 = sobol<curandStateScrambledSobol32_t>(9u, 0x12345678u);
    const auto scrambled64 = sobol<curandStateScrambledSobol64_t>(9ull, 0x123456789abcdef0ull);

    CHECK(jumps<curandState>(64, 9) == 0xe63cde7caff9016c);
    CHECK(jumps<Philox>(64, 14) == 0xa794a62d44c7c0c0);
    CHECK(jumps<Mrg>(51, 9) == 0x873ff4e264a00bb6);

    CHECK(uniforms(xorwow) == 0x1c78774c7d4e1cdc);
    CHECK(uniforms(philox) == 0x990e3c4de17f84df);
    CHECK(uniforms(mrg) == 0x3667788d56ae5973);
    CHECK(uniforms(sobol32) == 0x4057e9aafbc9fb31);
    CHECK(uniforms(sobol64) == 0x13c8abfa223eae85);
    CHECK(uniforms(scrambled32) == 0x74e6dbaec4aca4c5);
    CHECK(uniforms(scrambled64) == 0x1b0fcbb78655f1af);

    CHECK(near(floats(xorwow), 73.9167031683028, 1e-2));
    CHECK(near(floats(philox), 147.023900784552, 1e-2));
    CHECK(near(floats(mrg), 129.28845865652, 1e-2));
    CHECK(near(floats(sobol32), 67.4306265972555, 1e-2));
    CHECK(near(floats(sobol64), 74.1590441390872, 1e-2));
    CHECK(near(floats(scrambled32), 121.843603678048, 1e-2));
    CHECK(near(floats(scrambled64), 121.843603678048, 1e-2));

    CHECK(near(doubles(xorwow), 175.154654624538, 1e-9));
    CHECK(near(doubles(philox), 124.086156273467, 1e-9));
    CHECK(near(doubles(mrg), 129.288456738388, 1e-9));
    CHECK(near(doubles(sobol32), 67.4306240138033, 1e-9));
    CHECK(near(doubles(sobol64), 60.4782176389889, 1e-9));
    CHECK(near(doubles(scrambled32), 121.843603043683, 1e-9));
    CHECK(near(doubles(scrambled64), 121.843603073879, 1e-9));

    CHECK(near(pairs(xorwow), 4.36097031528826, 1e-3));
    CHECK(near(pairs(philox), 8.65000283452145, 1e-3));
    CHECK(near(pairs(mrg), 12.6062864597549, 1e-3));

    CHECK(near(fours(philox), 48261.5412942454, 1e-2));

    CHECK(poissons(xorwow) == 0x8db9272d29dbf758);
    CHECK(poissons(philox) == 0xd0611db83f793db3);
    CHECK(poissons(mrg) == 0x2e98fd31429b4e43);
    CHECK(poissons(sobol32) == 0xd742f2c13884a70f);
    CHECK(poissons(sobol64) == 0x176513a0eefe7959);
}
